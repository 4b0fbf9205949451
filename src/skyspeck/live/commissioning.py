"""Tries a site's cameras and outlets, without touching its state or a `watch` that is running."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from skyspeck.live.cameras.camera import cause_of_outage, settings_of
from skyspeck.live.cameras.worker.examiner import pipeline_of
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.notify import NotifyConfig
from skyspeck.live.config.site import Site
from skyspeck.live.equipment.head import try_head
from skyspeck.live.outlets import Outlet, outlets_of
from skyspeck.live.worker import cause_of
from skyspeck.outputs.files.views import jpeg
from skyspeck.sources.streams.feed import choose_live_sensor, live_frames
from skyspeck.sources.streams.receiver import FrameCounts, Receiver

AT_ONCE = 8


class CheckResult(NamedTuple):
    subject: str
    worked: bool
    finding: str


def try_site(site: Site) -> Iterator[CheckResult]:
    checks: list[Callable[[], CheckResult]] = [partial(_try_camera, x, site) for x in site.camera]
    checks += [partial(_try_head, x) for x in site.camera if x.ptz]
    checks += [partial(_try_outlet, x, site) for x in outlets_of(site, lambda _: None)]
    for rule in site.notify:
        checks += [partial(_try_recipient, name, rule, site) for name in rule.recipients]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield from pool.map(lambda check: check(), checks)


def _try_camera(camera: CameraConfig, site: Site) -> CheckResult:
    subject, counts = f"camera {camera.name}", FrameCounts()
    try:
        settings = settings_of(camera, site)
        sensor = camera.sensor or choose_live_sensor(settings.stream)[0]
        pipeline = pipeline_of(settings, sensor)
        with closing(Receiver(settings.stream, counts)) as receiver:
            frame = next(live_frames(receiver, counts, colour=sensor == "visible"))
            coding = receiver.stream.codec_context.name
        pipeline.update(frame)
    except Exception as error:  # The other checks must go on.
        return CheckResult(subject, False, cause_of_outage(error, camera))
    width, height = frame.size_wh
    aspect = camera.pixel_aspect_of(camera.name, frame.size_wh, frame.pixel_aspect)
    shape = "" if aspect == 1 else f" with a pixel aspect of {aspect:.3g}"
    return CheckResult(
        subject, True, f"gave a {width}×{height} picture{shape} in {coding}, searched as {sensor}"
    )


def _try_head(camera: CameraConfig) -> CheckResult:
    try:
        return CheckResult(f"head of {camera.name}", True, try_head(camera))
    except Exception as error:  # The other checks must go on.
        return CheckResult(f"head of {camera.name}", False, cause_of(error))


def _try_recipient(name: str, rule: NotifyConfig, site: Site) -> CheckResult:
    from skyspeck.live.notifying.wording import Wording  # Apprise is slow to load.
    from skyspeck.outputs.publishers.notify import Recipient

    picture = jpeg(np.full((120, 160, 3), 128, np.uint8), 88) if rule.snapshot else None
    try:
        recipient = Recipient(rule.recipients[name])
        is_whole = recipient.send(Wording(site).test(picture))
    except Exception as error:  # The other checks must go on.
        return CheckResult(name, False, cause_of(error))
    if recipient.warning:
        return CheckResult(name, False, recipient.warning)
    return CheckResult(
        name, True, f"was sent a test message{'' if is_whole else ', but refused its picture'}"
    )


def _try_outlet(outlet: Outlet, site: Site) -> CheckResult:
    event = site.camera[0].event("test", time.time())
    try:
        with closing(outlet.publisher) as publisher:
            publisher.send_test(event)
    except Exception as error:  # The other checks must go on.
        return CheckResult(outlet.name, False, cause_of(error))
    return CheckResult(outlet.name, True, f"was sent the test event {event['id']}")
