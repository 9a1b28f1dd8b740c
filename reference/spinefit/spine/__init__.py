"""Whole models of a spine: their examples, settings, training, fitting and storage."""
