"""Brings every stored event to each publisher of a site, in order and at least once."""

import logging
import sqlite3
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from skyspeck.core.errors import InputError
from skyspeck.live.backoff import pauses
from skyspeck.live.config.publishers import Connection
from skyspeck.live.config.site import Site
from skyspeck.live.storage.store import Store
from skyspeck.outputs.publishers.events import Event, Publisher, RefusalError
from skyspeck.outputs.publishers.json_lines import JsonLinesFile, StandardOutput
from skyspeck.outputs.publishers.mqtt import Mqtt
from skyspeck.outputs.publishers.tak import Tak
from skyspeck.outputs.publishers.webhook import Webhook
from skyspeck.sources.urls import Endpoint

IDLE_S = 0.5
BATCH = 20
NEWS_CHECKED_EVERY_S = 0.05

log = logging.getLogger(__name__)


def publishers_of(
    site: Site, snapshot_of: Callable[[str], bytes | None]
) -> Iterator[tuple[str, Publisher]]:
    """Each with its name, which stays the same when a mistyped address is corrected."""
    if site.events:
        yield f"file {site.events.absolute()}", JsonLinesFile(site.events)
    else:
        yield "standard output", StandardOutput()
    if mqtt := site.mqtt:
        names = {camera.id: camera.name for camera in site.camera}
        prefix = mqtt.discovery_prefix if mqtt.home_assistant else None
        broker = Endpoint.of(mqtt.url)
        yield "MQTT", Mqtt(broker, _tls(mqtt), mqtt.topic, names, prefix, snapshot_of)
    for hook in site.webhook:
        name = hook.name if hook.name == "webhook" else f"webhook {hook.name}"
        yield name, Webhook(hook.url, hook.headers, hook.events, _tls(hook))
    if tak := site.tak:
        yield "TAK", Tak(Endpoint.of(tak.url), _tls(tak), tak.wedge_length)


def _tls(connection: Connection) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=connection.ca)
    except ssl.SSLError as error:
        raise InputError(f"{connection.ca}: not a certificate in PEM form") from error
    if connection.certificate:
        try:
            context.load_cert_chain(connection.certificate, connection.key, connection.key_password)
        except ssl.SSLError as error:
            raise InputError(
                f"{connection.certificate}: not a PEM certificate that fits key and key_password"
            ) from error
    return context


class Dispatcher(threading.Thread):
    """Its place in the store is kept under its name. A new name starts from the present.

    A wrong token gets every event refused, and those must wait. So a refused event is given up
    only when the receiver has taken a later one, and then still refuses it.
    """

    def __init__(self, name: str, publisher: Publisher, store: Store) -> None:
        super().__init__(name=name, daemon=True)
        self.problem: str | None = None
        self.given_up = 0
        self._offered = self._taken_early = 0
        self._publisher, self._store = publisher, store
        self._stopping = threading.Event()
        self._note = f"delivered/{name}"
        # A note may be ahead of the events if those were lost to a full disk.
        self._delivered: int = min(store.recall(self._note, store.last_number), store.last_number)
        self._noted: int | None = None
        self._note_place()

    @property
    def waiting(self) -> int:
        return self._store.last_number - self._delivered

    def stop(self) -> None:
        """Ends the thread once it has delivered all that it can."""
        self._stopping.set()

    def run(self) -> None:
        waits = pauses()
        while not (self._stopping.is_set() and (self.problem or not self.waiting)):
            try:
                self._deliver_next()
            except Exception as error:  # Whatever it is, later events must not be given up.
                self._report(getattr(error, "strerror", None) or str(error) or repr(error))
                with suppress(Exception):
                    self._publisher.close()
                self._pause(next(waits), until_news=isinstance(error, RefusalError))
            else:
                self._report(None)
                waits = pauses()
        self._note_place()
        self._publisher.close()

    def _deliver_next(self) -> None:
        self._publisher.keep_up()
        events = self._store.events_after(self._delivered, BATCH, IDLE_S)
        for number, event in events:
            if number != self._taken_early and self._publisher.wants(event):
                self._deliver(number, event)
            self._delivered = number
        # Not after each event: that write would hold up the other outlets' reading of it.
        if len(events) in (0, BATCH):
            self._note_place()

    def _deliver(self, number: int, event: Event) -> None:
        try:
            self._publisher.send(event)
        except RefusalError as refusal:
            if number < self._taken_early:
                self.given_up += 1
                log.warning("%s: event %s is given up: %s", self.name, event["id"], refusal)
            elif self._takes_one_after(number):
                self._deliver(number, event)
            else:
                raise

    def _takes_one_after(self, refused: int) -> bool:
        """Each later event is offered out of turn only once."""
        self._offered = max(self._offered, refused)
        while later := self._store.events_after(self._offered, 1):
            ((number, event),) = later
            with suppress(RefusalError):
                if self._publisher.wants(event):
                    self._publisher.send(event)
                    self._offered = self._taken_early = number
                    return True
            self._offered = number
        return False

    def _pause(self, seconds: float, *, until_news: bool) -> None:
        """A new alert must not sit out the pause of an event that was refused."""
        end = time.monotonic() + seconds
        while not self._stopping.wait(NEWS_CHECKED_EVERY_S if until_news else seconds):
            if not until_news or time.monotonic() > end or self._store.last_number > self._offered:
                return

    def _note_place(self) -> None:
        if self._noted != self._delivered:
            with suppress(sqlite3.Error):  # At worst, events are repeated after a restart.
                self._store.remember(self._note, self._delivered)
                self._noted = self._delivered

    def _report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("%s: %s; events wait until it works", self.name, problem)
        elif self.problem and not problem:
            log.info("%s: works again", self.name)
        self.problem = problem
