"""Finds drones, birds and aircraft in colour pictures, with an enhanced YOLO11n."""

from skyspeck.visible.detector import VisibleDetector

__all__ = ["VisibleDetector"]
