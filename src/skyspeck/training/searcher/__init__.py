"""Trains the searcher: the small network that tells the colour network where to look."""
