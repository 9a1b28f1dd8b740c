"""From a tracked outline to a surface in 3-D (OTRF paper, Section 3.3)."""
