"""The types and small functions that every other package shares."""
