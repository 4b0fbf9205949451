"""Checks for the slips that are made in drawing zones."""

import cv2
import numpy as np

from skyspeck.live.config.values import Zone, Zones

GRID_PX = 200
SLIVER_PX = 9
"""What the zones leave of the grid is of no use if it is everywhere thinner than this."""
HIDE_EVERYTHING = "the zones hide the whole picture, so no drone can raise an alert"


def has_area(zone: Zone) -> bool:
    return cv2.contourArea(cv2.convexHull(np.array(zone, np.float32))) > 1e-6


def hide_everything(zones: Zones) -> bool:
    if not zones:
        return False
    watched = np.ones((GRID_PX, GRID_PX), np.uint8)
    for zone in zones:
        cv2.fillPoly(watched, [np.round(np.multiply(zone, GRID_PX - 1)).astype(np.int32)], 0)
    sliver = np.ones((SLIVER_PX, SLIVER_PX), np.uint8)
    return not cv2.erode(watched, sliver, borderValue=0).any()
