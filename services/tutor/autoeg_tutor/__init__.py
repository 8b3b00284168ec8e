"""The tutor service."""
