"""Reads and points an ONVIF head, in whichever coordinate systems it uses."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import Element

import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.ptz import PtzConfig
from skyspeck.live.equipment.mount import Setting, turn
from skyspeck.live.equipment.onvif import Device, Profile, Vector, connected
from skyspeck.live.equipment.soap import number, text
from skyspeck.sources.certificates import Trust

TIMEOUT_S = 3.0
GENERIC_PAN_TILT = "http://www.onvif.org/ver10/tptz/PanTiltSpaces/PositionGenericSpace"
GENERIC_ZOOM = "http://www.onvif.org/ver10/tptz/ZoomSpaces/PositionGenericSpace"
GENERIC, DEGREES = "Generic", "SphericalPositionSpace"
"""Parts of a space's URI, which makers do not all spell alike."""
PAN_TILT_SPACES, ZOOM_SPACES = "AbsolutePanTiltPositionSpace", "AbsoluteZoomPositionSpace"
CANNOT_FOLLOW = "it cannot turn to a given position (ONVIF's AbsoluteMove), which follow needs"


class Steering:
    """A command is given in the spaces in which the head last told its position."""

    def __init__(self, device: Device, profile: Profile, config: PtzConfig) -> None:
        self.device, self._profile, self._config = device, profile, config
        self._spaces = device.spaces(profile)
        self._pan_tilt_space, self._zoom_space = GENERIC_PAN_TILT, GENERIC_ZOOM
        self.can_point = self._takes(PAN_TILT_SPACES)

    def read(self) -> Setting:
        pan_tilt, zoom = self.device.position(self._profile)
        if pan_tilt is None or pan_tilt.y is None:
            raise InputError("it does not tell its position")
        space = self._pan_tilt_space = pan_tilt.space or GENERIC_PAN_TILT
        self._zoom_space = (zoom and zoom.space) or GENERIC_ZOOM
        pans, tilts = self._pan_tilt_ends()
        pan = pan_tilt.x
        if DEGREES in space:
            pan = sum(pans) / 2 + turn(sum(pans) / 2, pan)
        setting = Setting(
            2 * _share(pan, pans) - 1,
            2 * _share(pan_tilt.y, tilts) - 1,
            _share(zoom.x, self._zoom_ends()) if zoom else 0.0,
        )
        if not all(abs(value) <= 1.01 for value in setting):
            ranges = "pan_range and tilt_range" if DEGREES in space else "the range of its space"
            told = f"pan {pan_tilt.x:g}, tilt {pan_tilt.y:g}, zoom {zoom.x if zoom else 0:g}"
            raise InputError(f"its position ({told}) lies outside {ranges}")
        return setting

    def move_to(self, setting: Setting) -> None:
        pans, tilts = self._pan_tilt_ends()
        pan = float(np.interp(setting.pan, (-1, 1), pans))
        tilt = float(np.interp(setting.tilt, (-1, 1), tilts))
        if DEGREES in self._pan_tilt_space:  # Some count from -180°, and some from 0°.
            middle = sum(self._stated(self._pan_tilt_space, "X")) / 2
            pan = middle + turn(middle, pan)
        zoom = Vector(self._zoom_space, float(np.interp(setting.zoom, (0, 1), self._zoom_ends())))
        has_zoom = self._config.zoom[-1] > 1 and self._takes(ZOOM_SPACES)
        pan_tilt = Vector(self._pan_tilt_space, pan, tilt)
        self.device.move_to(self._profile, pan_tilt, zoom if has_zoom else None)

    def _takes(self, kind: str) -> bool:
        """A head that does not list its spaces is given the benefit of the doubt."""
        return self._spaces is None or self._spaces.find(kind) is not None

    def _pan_tilt_ends(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The head's own numbers at the generic -1 and 1."""
        space = self._pan_tilt_space
        if GENERIC in space:
            return (-1, 1), (-1, 1)
        if DEGREES in space:
            return _in_degrees(self._config.pan_range), _in_degrees(self._config.tilt_range)
        return self._ends(space, "X"), self._ends(space, "Y")

    def _zoom_ends(self) -> tuple[float, float]:
        return (0, 1) if GENERIC in self._zoom_space else self._ends(self._zoom_space, "X")

    def _ends(self, space: str, axis: str) -> tuple[float, float]:
        least, most = self._stated(space, axis)
        if least >= most:
            raise InputError(f"it tells its position in a space with no known range: {space!r}")
        return least, most

    def _stated(self, space: str, axis: str) -> tuple[float, float]:
        listed = Element("none") if self._spaces is None else self._spaces
        stated = next((x for x in listed if text(x, "URI") == space), None)
        least, most = (number(text(stated, f"{axis}Range/{end}")) for end in ("Min", "Max"))
        return least, most


@contextmanager
def steered(camera: CameraConfig) -> Iterator[Steering]:
    assert camera.ptz
    with connected(camera.ptz.url, Trust(camera.ca, camera.fingerprint), TIMEOUT_S) as device:
        profiles = {x.token: x for x in device.profiles() if x.head is not None}
        if not profiles:
            raise InputError("it offers no pan-tilt-zoom head by ONVIF")
        if camera.ptz.profile not in (None, *profiles):
            raise InputError(f"it has no such profile with a head; it has {', '.join(profiles)}")
        yield Steering(device, profiles[camera.ptz.profile or next(iter(profiles))], camera.ptz)


def _share(value: float, ends: tuple[float, float]) -> float:
    return (value - ends[0]) / (ends[1] - ends[0])


def _in_degrees(ends: tuple[float, float]) -> tuple[float, float]:
    """The site file writes a range backwards for an axis that runs the other way."""
    way = math.copysign(1, ends[1] - ends[0])
    return way * ends[0], way * ends[1]
