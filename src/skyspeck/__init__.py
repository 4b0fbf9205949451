"""Finds small drones in thermal and colour camera footage."""
