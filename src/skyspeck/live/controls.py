"""What people have switched off for now: disarmed and snoozed cameras, and authorised flights."""

import secrets
import time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from skyspeck.live.config import values
from skyspeck.live.config.values import Section
from skyspeck.live.storage.store import Store
from skyspeck.outputs.publishers.events import utc_text

NOTE = "controls"
LONGEST_SNOOZE_S = 24 * 3600
LONGEST_FLIGHT_S = 31 * 24 * 3600


class Switch(Section):
    """A person's arming or disarming of a camera, which overrides the site file's hours."""

    armed: bool
    since: float
    user: str | None
    before: "Switch | None" = None
    """What a disarming replaced."""


class Snooze(Section):
    since: float
    until: float
    user: str | None


class FlightPlan(Section):
    """A flight within `radius` metres of a place, or anywhere if no place is given."""

    name: values.Name
    start: Annotated[AwareDatetime, AfterValidator(values.in_calendar)]
    end: Annotated[AwareDatetime, AfterValidator(values.in_calendar)]
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    radius: float | None = Field(default=None, gt=0, le=100_000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._together("latitude", "longitude", "radius")
        if not 0 < (self.end - self.start).total_seconds() <= LONGEST_FLIGHT_S:
            raise ValueError("the end must come after the start, by 31 days at most")
        return self


class Flight(FlightPlan):
    id: str
    user: str | None


class ControlState(Section):
    """All the controls. It is replaced whole at each change, so that any thread may read it."""

    version: Literal[1] = 1
    switches: dict[str, Switch] = Field(default_factory=dict)
    snoozes: dict[str, Snooze] = Field(default_factory=dict)
    flights: tuple[Flight, ...] = ()


class Controls:
    """Keeps the controls in the store, and each change in the audit log. Times are Unix times.

    A disarmed camera raises no alert. A snoozed one does, but its incidents wake nobody.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._state = ControlState.model_validate(store.recall(NOTE, {}))
        store.alarms.is_snoozed = lambda camera_id: self.is_snoozed(camera_id, time.time())

    def is_armed(self, camera_id: str, when: float, scheduled: bool = True) -> bool:
        """`scheduled` is what the site file's hours say of that moment."""
        switch = self.switch_of(camera_id)
        return switch.armed if switch else scheduled

    def is_snoozed(self, camera_id: str, when: float) -> bool:
        return self.snooze_of(camera_id, when) is not None

    def switch_of(self, camera_id: str) -> Switch | None:
        return self._state.switches.get(camera_id)

    def snooze_of(self, camera_id: str, when: float) -> Snooze | None:
        """A clock that is set back before its start ends a snooze, and does not lengthen it."""
        snooze = self._state.snoozes.get(camera_id)
        return snooze if snooze and snooze.since <= when < snooze.until else None

    def flights(self, when: float) -> list[Flight]:
        """The authorised flights that are under way or to come."""
        return [flight for flight in self._state.flights if when < flight.end.timestamp()]

    def arm(self, camera_id: str, armed: bool | None = True, user: str | None = None) -> None:
        """False disarms the camera, and None leaves it to the site file's hours again."""
        with self._store.database.changing():
            before = self.switch_of(camera_id) if armed is False else None
            if before and before.before and not before.before.armed:
                before = before.before  # This keeps the chain short.
            if armed is None:
                self._switch(camera_id, None)
            else:
                switch = Switch(armed=armed, since=time.time(), user=user, before=before)
                self._switch(camera_id, switch)
            action = {True: "armed", False: "disarmed", None: "returned to its hours"}[armed]
            self._store.record(user, action, camera_id)

    def disarm(self, camera_id: str, user: str | None = None) -> None:
        self.arm(camera_id, False, user)

    def undo_disarming(self, camera_id: str, user: str | None = None) -> None:
        """Restores what held before: the hours, an arming by hand, or an earlier disarming."""
        with self._store.database.changing():
            if (switch := self.switch_of(camera_id)) and not switch.armed:
                self._switch(camera_id, switch.before)
                self._store.record(user, "undid the disarming", camera_id)

    def pass_on(self, old_id: str, new_id: str) -> None:
        """Gives a renamed camera its switch and its snooze."""
        with self._store.database.changing():
            self._switch(new_id, self.switch_of(old_id))
            if snooze := self._state.snoozes.get(old_id):
                self._change(snoozes=self._state.snoozes | {new_id: snooze})

    def snooze(self, camera_id: str, seconds: float, user: str | None = None) -> None:
        """Snoozes the camera for a day at most. 0 seconds ends a snooze."""
        now = time.time()
        snooze = Snooze(since=now, until=now + min(seconds, LONGEST_SNOOZE_S), user=user)
        with self._store.database.changing():
            self._change(snoozes=self._state.snoozes | {camera_id: snooze})
            if seconds:
                self._store.record(user, "snoozed", camera_id, f"until {utc_text(snooze.until)}")
            else:
                self._store.record(user, "ended the snooze", camera_id)
            self._store.alarms.end_snoozes()

    def authorise(self, plan: FlightPlan, user: str | None = None) -> Flight:
        """The same plan a second time gives the same flight, so that one revoking ends it."""
        flight = Flight(**plan.model_dump(), id=f"flight-{secrets.token_hex(4)}", user=user)
        span = f"{utc_text(plan.start.timestamp())} to {utc_text(plan.end.timestamp())}"
        area = (
            f"within {plan.radius:g} m of {plan.latitude}, {plan.longitude}" if plan.radius else ""
        )
        with self._store.database.changing():
            for other in self._state.flights:
                if other.model_dump(exclude={"id", "user"}) == plan.model_dump():
                    return other
            self._change(flights=(*self.flights(time.time()), flight))
            detail = f"{plan.name}, {span}, {area or 'anywhere'}"
            self._store.record(user, "authorised a flight", flight.id, detail)
        return flight

    def revoke(self, flight_id: str, user: str | None = None) -> bool:
        """Returns whether there was such a flight."""
        with self._store.database.changing():
            flights = {flight.id: flight for flight in self._state.flights}
            if revoked := flights.pop(flight_id, None):
                self._change(flights=tuple(flights.values()))
                self._store.record(user, "revoked a flight", flight_id, revoked.name)
        return revoked is not None

    def _switch(self, camera_id: str, switch: Switch | None) -> None:
        others = {k: x for k, x in self._state.switches.items() if k != camera_id}
        self._change(switches=others | ({camera_id: switch} if switch else {}))

    def _change(self, **changes: object) -> None:
        self._state = self._state.model_copy(update=changes)
        self._store.remember(NOTE, self._state.model_dump(mode="json"))
