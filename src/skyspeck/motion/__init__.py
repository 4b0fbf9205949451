"""How the camera moved between frames, for the thermal detector and the tracker alike."""

from skyspeck.motion.pyramid import Pyramid
from skyspeck.motion.registration import register

__all__ = ["Pyramid", "register"]
