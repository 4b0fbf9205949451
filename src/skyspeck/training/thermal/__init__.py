"""Trains the thermal detector: the default recipe here, the published one in `paper`."""
