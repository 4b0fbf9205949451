"""Drones in thermal video: TRX proposes, and a small network judges."""

from skyspeck.thermal.detector import ThermalDetector

__all__ = ["ThermalDetector"]
