"""The command line: one thin function a command. Commands import their workflow when they run."""
