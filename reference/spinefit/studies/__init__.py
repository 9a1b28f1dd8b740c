"""A study: its images, their identity and settings, and their outlines with their states."""
