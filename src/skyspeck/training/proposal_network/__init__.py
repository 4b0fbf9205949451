"""Trains the proposal network: the small network that tells the colour network where to look."""
