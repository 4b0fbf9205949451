"""What keeps a site from seeing drones, or from telling of them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skyspeck.live.cameras.camera import Camera
from skyspeck.live.config.notify import Topic
from skyspeck.live.dispatcher import Dispatcher
from skyspeck.live.storage.sight import SEEING_AS_FAR
from skyspeck.outputs.publishers.events import degradation


class Trouble(NamedTuple):
    topic: Topic
    name: str
    sentence: str


def camera_troubles(cameras: Iterable[Camera]) -> Iterator[Trouble]:
    for camera in cameras:
        reasons = [degradation(x) for x in sorted(camera.degraded.keys() - SEEING_AS_FAR)]
        if camera.state == "offline":
            yield Trouble("cameras", camera.name, f"{camera.name} is offline: {camera.problem}.")
        elif reasons:
            yield Trouble("cameras", camera.name, f"{camera.name}: {'; '.join(reasons)}.")


def outlet_troubles(dispatchers: Iterable[Dispatcher]) -> Iterator[Trouble]:
    for each in dispatchers:
        if problem := each.problem:
            yield Trouble("outlets", each.name, f"Sending to {each.name} fails: {problem}.")
