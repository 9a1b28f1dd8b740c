"""Golden cases: the operations, the comparison and the runner."""

SUITE_VERSION = 3  # of the golden cases; docs/spec/versions.md lists what each version changed
