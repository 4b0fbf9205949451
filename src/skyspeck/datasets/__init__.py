"""Labelled data in the layouts that people have."""
