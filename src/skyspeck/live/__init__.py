"""Watches cameras for months: the site file, supervision, the event store and the console."""
