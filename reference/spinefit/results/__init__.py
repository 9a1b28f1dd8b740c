"""Grades, patients, joints and the report, as functions of a study."""
