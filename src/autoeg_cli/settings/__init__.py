"""The one settings model, its recipes, and how flags, variables and files fill it."""
