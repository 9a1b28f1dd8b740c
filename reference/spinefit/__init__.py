"""Outline vertebrae (RFRV-CLM) and track them through fluoroscopy (OTRF)."""
