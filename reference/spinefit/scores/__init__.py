"""Errors against the truth, their summaries, and folds."""
