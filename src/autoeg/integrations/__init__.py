"""Adapters for outside learners. Each module imports its own library, and no other module imports them."""
