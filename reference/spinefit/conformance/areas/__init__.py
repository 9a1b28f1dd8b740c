"""The operations, a module an area. Each is a function that the pipeline calls, or a thin wrapper on one."""
