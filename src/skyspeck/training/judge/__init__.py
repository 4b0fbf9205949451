"""Trains the judge: the pretrained network that tells the searcher's targets from clutter."""
