"""What runs for each live camera."""
