"""Simulated footage with its ground truth, for the demo and for tests. The seed fixes it all."""

from skyspeck.simulation.colour import colour_scene
from skyspeck.simulation.targets import Target, straight, weaving
from skyspeck.simulation.thermal import thermal_scene

__all__ = ["Target", "colour_scene", "straight", "thermal_scene", "weaving"]
