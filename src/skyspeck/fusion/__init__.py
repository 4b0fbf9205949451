"""From several cameras' tracks to incidents with a position. `incidents.Fusion` is the way in."""
