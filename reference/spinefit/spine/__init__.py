"""A model a vertebra: presets, training, the search, fusion and calibration."""
