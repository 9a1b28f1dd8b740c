"""What users measure on outlines: heights, grades, motion and agreement; and checks of annotations."""
