"""Site files."""
