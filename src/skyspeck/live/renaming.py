"""A camera's id comes from its name, so what is stored under it must follow a change of name."""

import binascii
import logging
from collections import defaultdict

from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.site import Site
from skyspeck.live.controls import Controls
from skyspeck.live.storage.store import Store
from skyspeck.sources.urls import is_url, without_secrets

NOTE = "cameras"

log = logging.getLogger(__name__)


def follow_renames(site: Site, store: Store, controls: Controls) -> None:
    """A new camera with the source of one that has just gone takes over its silence and its zones.

    The old id keeps them too, since the new site file may yet be refused.
    """
    before: dict[str, str] = store.recall(NOTE, {})
    now = {camera.id: _source_of(camera) for camera in site.camera}
    arrivals = defaultdict[str, list[str]](list)
    for camera_id in now.keys() - before.keys():
        arrivals[now[camera_id]].append(camera_id)
    gone = {x: source for x, source in before.items() if x not in now}
    with store.database.changing():
        for old, source in gone.items():
            if len(arrivals[source]) == 1 == list(gone.values()).count(source):
                (new,) = arrivals[source]
                controls.pass_on(old, new)
                _pass_notes_on(store, old, new)
                store.record(None, "renamed a camera", new, f"formerly {old}")
            elif not controls.is_armed(old, 0):
                log.warning("%s was disarmed, and has gone; any camera in its place is armed", old)
                store.record(None, "removed a disarmed camera", old, "any in its place is armed")
        store.remember(NOTE, now)


def _pass_notes_on(store: Store, old: str, new: str) -> None:
    """A camera's notes are named TOPIC/ID. So are an outlet's, whose name may equal the id."""
    for (key,) in store.database.rows("SELECT key FROM all_notes"):
        topic, _, owner = key.partition("/")
        if owner == old and topic not in ("delivered", "notified"):
            store.remember(f"{topic}/{new}", store.recall(key))


def _source_of(camera: CameraConfig) -> str:
    """The checksum tells a recorder's channels apart, and is too short to give a password away."""
    source = camera.source if isinstance(camera.source, str) else str(camera.source.resolve())
    shown = without_secrets(source) if is_url(source) else source
    return f"{shown} {camera.crop} {binascii.crc_hqx(source.encode(errors='replace'), 0)}"
