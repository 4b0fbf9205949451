"""Live cameras, as packets and as Frames."""
