"""Tries the streams that ONVIF names, and writes a first site file for them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import quote

import tomlkit

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Sensor, Settings
from skyspeck.live.capacity import SPARE_SHARE, measure, simulate_camera
from skyspeck.live.config.site import SITE_VERSION
from skyspeck.live.equipment.inspection import PASSWORD, Channel, with_login
from skyspeck.pipeline.recordings import Runner
from skyspeck.sources import find_sources
from skyspeck.sources.certificates import Trust
from skyspeck.sources.streams.feed import choose_live_sensor, live_frames
from skyspeck.sources.streams.receiver import FrameCounts, Receiver, StreamSettings
from skyspeck.sources.video import shown_name

USUAL_FPS, MEASURED_S = 25, 4

OPENING = """\
# Written by `skyspeck setup`. `skyspeck watch --test` tries it, and docs/live.md explains it.
# No password is kept here: ${{NAME}} is read from the environment variable of that name.
version = {version}
"""
PLACEMENT = """\
# With its place and aim, alerts get a bearing, and two cameras give a position.
# latitude = 51.50000
# longitude = -0.25000
# altitude_above_sea = 30  # metres
# heading = 0              # degrees clockwise from true north, not a compass's
# field_of_view = 60       # degrees from the left edge to the right
# tilt = 20                # degrees above the horizon
"""
HEAD = """\
# It may be on a pan-tilt-zoom head. If so, leave out tilt, and fill this in to keep its bearings
# while it turns. docs/equipment.md says how, and how to have it follow drones.
# [camera.ptz]
# url = {url}
# profile = {profile}
# tilt_range = [-15, 90]
# zoom = 25
"""


class Login(NamedTuple):
    user: str
    password: str
    variable: str
    """The environment variable that is to hold the password."""

    def address(self, url: str, *, is_shown: bool) -> str:
        secret = f"${{{self.variable}}}" if is_shown else quote(self.password, safe="")
        return with_login(url, f"{quote(self.user, safe='')}:{secret}").replace(PASSWORD, secret)


class NewCamera(NamedTuple):
    name: str
    model: str
    device_url: str
    login: Login
    trust: Trust
    channel: Channel
    sensor: Sensor


def try_stream(channel: Channel, login: Login, trust: Trust) -> tuple[Sensor, tuple[int, int]]:
    """What kind of picture it gives, and of what size."""
    address, counts = login.address(channel.url, is_shown=False), FrameCounts()
    settings = StreamSettings(address, trust=trust)
    try:
        with closing(Receiver(settings, counts)) as receiver:
            frame = next(live_frames(receiver, counts, colour=False))
        return choose_live_sensor(settings)[0], frame.size_wh
    except InputError as error:
        cause = str(error).removeprefix(f"{shown_name(address)}: ")
        raise InputError(f"its stream gives no picture: {cause}") from None


def site_text(cameras: Sequence[NewCamera]) -> str:
    return "\n".join([OPENING.format(version=SITE_VERSION), *map(_table, cameras)])


def share_of_machine(cameras: Sequence[NewCamera]) -> float:
    """What the cameras need, with room to spare. Each kind is run on a simulated scene."""
    kinds = Counter((x.sensor, x.channel.size_wh, x.channel.fps or USUAL_FPS) for x in cameras)
    share = 0.0
    for (sensor, size_wh, fps), count in kinds.items():
        settings = Settings(sensor=sensor, fps=fps)
        with TemporaryDirectory() as folder:
            simulate_camera(scene := Path(folder, "scene.mp4"), sensor, size_wh, fps)
            plan = next(Runner(settings).plans(find_sources([scene])))
            share += count * fps / measure(plan, settings, MEASURED_S).total_fps
    return share / (1 - SPARE_SHARE)


def _table(camera: NewCamera) -> str:
    channel, login, (ca, fingerprint) = camera.channel, camera.login, camera.trust
    keys = {
        "name": camera.name,
        "source": login.address(channel.url, is_shown=True),
        "sensor": camera.sensor,
        "ca": ca and str(Path(ca).absolute()),
        "fingerprint": fingerprint,
    }
    width, height = channel.size_wh
    notes = f"{camera.model}, {width}×{height}", *(f"Warning: {x}." for x in channel.warnings)
    text = "".join(f"# {''.join(filter(str.isprintable, note))}\n" for note in notes)
    text += "[[camera]]\n" + tomlkit.dumps({key: x for key, x in keys.items() if x}) + PLACEMENT
    if channel.head_profile:
        url = login.address(camera.device_url, is_shown=True)
        profile = channel.head_profile.replace("$", "")
        url, profile = (tomlkit.string(x).as_string() for x in (url, profile))
        text += HEAD.format(url=url, profile=profile)
    return text
