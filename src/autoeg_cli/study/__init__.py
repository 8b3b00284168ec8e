"""A study: a grid of tasks, arms and seeds, its compact results, and its report."""
