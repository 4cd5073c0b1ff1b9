"""The interpreter's hot tier: compiles a function to Python source."""
