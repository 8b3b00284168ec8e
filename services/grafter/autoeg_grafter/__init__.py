"""The grafter service."""
