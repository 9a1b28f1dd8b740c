"""The golden cases, a folder an operation. See docs/spec/operations.md."""
