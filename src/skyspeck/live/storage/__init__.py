"""The state folder: events, reviews and clips."""
