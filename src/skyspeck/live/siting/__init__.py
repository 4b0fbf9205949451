"""How far a site sees: planned on a map, measured by simulation, and proved by a flight."""
