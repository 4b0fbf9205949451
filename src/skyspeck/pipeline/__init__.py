"""The way from a frame to an alert, and runs over recordings."""
