"""What users measure on outlines: morphometry and kinematics."""
