"""Simulated footage with its ground truth. The seed fixes it all.

`filming.Scene` flies things in metres through any footage. The names here give a quick scene
instead, in a drawn landscape and with targets that are placed in pixels.
"""

from skyspeck.simulation.plain_scenes import Target, colour_scene, straight, thermal_scene, weaving

__all__ = ["Target", "colour_scene", "straight", "thermal_scene", "weaving"]
