"""Follows candidates from frame to frame, confirms the real ones and says what they are."""

from skyspeck.tracking.tracker import Tracker

__all__ = ["Tracker"]
