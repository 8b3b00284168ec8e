"""A training run: its folder, its two ways of running, and what it reports."""
