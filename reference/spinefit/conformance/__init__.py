"""Golden cases: the operations, the comparison and the runner."""
