"""Undoes what a recorder did to a sensor's picture."""
