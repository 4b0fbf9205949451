"""Trains the second stage, a pretrained network that tells proposed targets from clutter."""
