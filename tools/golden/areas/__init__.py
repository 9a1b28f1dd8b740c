"""Each area's recipes and mutants: a module named after the area, or a folder of modules."""
