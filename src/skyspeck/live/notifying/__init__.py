"""Telling people, in plain words, of drones and of what keeps the site from seeing them."""
