"""The statistical shape model and its limits."""
