"""Joins each frame's candidates into tracks, and has them classified."""

from skyspeck.tracking.box_tracker import BoxTracker
from skyspeck.tracking.settings import TrackerSettings
from skyspeck.tracking.tracker import Tracker

__all__ = ["BoxTracker", "Tracker", "TrackerSettings"]
