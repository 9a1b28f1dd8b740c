"""Overlays, figures and the report page."""
