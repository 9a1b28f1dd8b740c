"""The operations, a module an area. Each is a thin wrapper on what the pipeline calls."""
