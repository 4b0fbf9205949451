"""Trains the appearance model."""
