"""Brings every stored event to one outlet, in order and at least once."""

import logging
import sqlite3
import time
from collections import deque
from contextlib import suppress

from skyspeck.live.outlets import Outlet
from skyspeck.live.storage.store import Store
from skyspeck.live.worker import Worker, cause_of
from skyspeck.outputs.publishers.connections import TooLargeError
from skyspeck.outputs.publishers.events import Event, RefusalError

IDLE_S = 0.5
BATCH = 20
NEWS_CHECKED_EVERY_S = 0.05

log = logging.getLogger(__name__)


class Dispatcher(Worker):
    """Keeps its place in the store under its outlet's name. A new name starts from the present.

    A wrong token gets every event refused, and those must wait. So a refused event is given up
    only when the receiver has taken a later one, and then still refuses it.
    """

    def __init__(self, outlet: Outlet, store: Store) -> None:
        super().__init__(outlet.name)
        self.given_up = 0
        self._offered = self._taken_early = 0
        self._outlet = self._latest = outlet
        self._store = store
        self._replacements: deque[tuple[Outlet, list[Event]]] = deque(maxlen=1)
        self._note = f"delivered/{outlet.name}"
        # The stored place may lie past the last event, if a full disk lost events.
        self._delivered: int = min(store.recall(self._note, store.last_number), store.last_number)
        self._noted: int | None = None
        self._note_place()

    @property
    def problem(self) -> str | None:
        return self.fault or self._outlet.publisher.warning

    @property
    def waiting(self) -> int:
        return self._store.last_number - self._delivered + self._outlet.publisher.held_back

    def serves(self, outlet: Outlet) -> bool:
        """Whether it already has that outlet's settings, and works."""
        ours = self._latest
        is_same = (ours.certainty, ours.settings) == (outlet.certainty, outlet.settings)
        return is_same and not self.problem

    def resume(self, standing: list[Event], outlet: Outlet | None = None) -> None:
        """Goes on, perhaps with a new `outlet`. `standing` has the events that still hold."""
        self._latest = outlet or self._latest
        self._replacements.append((self._latest, standing))

    def run(self) -> None:
        """After `stop`, it ends once it has delivered all that it can."""
        super().run()
        self._note_place()
        self._outlet.publisher.close()

    def step(self) -> None:
        if self._replacements:
            self._outlet.publisher.close()
            self._outlet, standing = self._replacements.pop()
            self._outlet.publisher.resume(list(filter(None, map(self._outlet.form_of, standing))))
        self._outlet.publisher.keep_up()
        events = self._store.events_after(self._delivered, BATCH, IDLE_S)
        for number, stored in events:
            if self._replacements:
                break
            if number != self._taken_early and (event := self._outlet.form_of(stored)):
                self._deliver(number, event)
            self._delivered = number
            self.answer()
        # Saving the place after each event would hold up the other outlets' reading.
        if len(events) in (0, BATCH):
            self._note_place()

    def _has_work(self) -> bool:
        return super()._has_work() or (self._delivered < self._store.last_number and not self.fault)

    def _recover(self, error: Exception, pause_s: float) -> None:
        self._report(cause_of(error))
        with suppress(Exception):
            self._outlet.publisher.close()
        end = time.monotonic() + max(pause_s, getattr(error, "retry_after_s", 0))
        while time.monotonic() < end and not self._stopping.wait(NEWS_CHECKED_EVERY_S):
            self.answer()
            # A new alert must not sit out the pause of an event that was refused.
            has_news = isinstance(error, RefusalError) and self._store.last_number > self._offered
            if has_news or self._replacements:
                return

    def _deliver(self, number: int, event: Event) -> None:
        try:
            self._outlet.publisher.send(event)
        except RefusalError as refusal:
            if number < self._taken_early or isinstance(refusal, TooLargeError):
                self.given_up += 1
                log.warning("%s: event %s is given up: %s", self.name, event["id"], refusal)
            elif self._takes_one_after(number):
                self._deliver(number, event)
            else:
                raise

    def _takes_one_after(self, refused: int) -> bool:
        """Whether the receiver takes a later event. Each is offered out of turn only once."""
        self._offered = max(self._offered, refused)
        while later := self._store.events_after(self._offered, 1):
            ((number, stored),) = later
            with suppress(RefusalError):
                if event := self._outlet.form_of(stored):
                    self._outlet.publisher.send(event)
                    self._offered = self._taken_early = number
                    return True
            self._offered = number
            self.answer()
        return False

    def _note_place(self) -> None:
        if self._noted != self._delivered:
            with suppress(sqlite3.Error):  # At worst, events are repeated after a restart.
                self._store.remember(self._note, self._delivered)
                self._noted = self._delivered
