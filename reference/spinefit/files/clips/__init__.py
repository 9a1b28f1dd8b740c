"""The frames of a clip, their order and their times."""
