"""Trains the classifier that tells drones from birds and aircraft."""
