from spec_tests.workflows.conftest import in_a_tiny_study, tiny_study  # noqa: F401
