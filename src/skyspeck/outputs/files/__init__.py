"""Tables, pictures and video."""
