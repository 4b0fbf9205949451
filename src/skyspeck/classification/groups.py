"""Things that move alike share their evidence: a flock, snow in any wind, spray, a line of cars."""

from typing import NamedTuple

import numpy as np

from skyspeck.classification.evidence import Odds
from skyspeck.core.frames import Array

MEMORY_SECONDS, GONE_SECONDS = 5.0, 0.3
CROWD, FLOCK = 6, 3
"""How many other tracks make a crowd, and how many a flock."""
LIKE_LENGTH, LIKE_SPEED, LIKE_HEADING = 2.5, 3.0, np.radians(35)
UNLIKE_ODDS = 2.0
"""A track that is so much less like a bird than its group is judged alone."""
GROUP_PRIOR = 0.5, -3.0
"""The log odds that a group is of birds, which flock, and of aircraft, which seldom do."""
MOST_AGAINST, MOST_FOR = 2.0, (2.0, 4.0)
"""A group adds at most these odds against a drone, and takes at most those from the two kinds."""
FLOCK_LENGTHS, NEAR_PX = 20, 30
FORMATION_SPREAD = 1.2
"""The ratio of the quartiles of speed. A swarm keeps within it, but near and far flakes do not."""
NEWCOMER_SECONDS = 2.0
"""New flakes keep coming. A crowd that nothing has joined for so long is a swarm or a flock."""


class Member(NamedTuple):
    born: float
    seen: float
    x: float
    y: float
    length: float
    vx: float
    vy: float
    bird: float
    """Its odds by its own appearance and wing beat, or NaN before anything is known of them."""
    aircraft: float


class Groups:
    """Holds one camera's tracks, and remembers each for a few seconds after it has gone."""

    def __init__(self) -> None:
        self.members: dict[int, Member] = {}
        self._time, self._keys, self._table = 0.0, np.empty(0), np.empty((len(Member._fields), 0))

    def update(self, time: float) -> None:
        """Takes the members as they are now."""
        self.members = {k: x for k, x in self.members.items() if time - x.seen < MEMORY_SECONDS}
        self._time, self._keys = time, np.array(list(self.members))
        self._table = np.reshape(list(self.members.values()), (-1, len(Member._fields))).T

    def evidence_on(self, key: int) -> tuple[Odds, bool]:
        """What the others of its size say of it, and whether it is one of a stream of them."""
        own = self.members.get(key)
        if not own or len(self._keys) <= FLOCK:
            return Odds(), False
        born, seen, x, y, length, vx, vy, bird, aircraft = self._table
        velocities, velocity = vx + 1j * vy, complex(own.vx, own.vy)
        is_like = (self._keys != key) & _is_within(length / own.length, LIKE_LENGTH)
        is_like &= np.abs(velocities) > length / 2  # Stars and lamps form no group.
        keeps_pace = is_like & _is_within(np.abs(velocities) / (abs(velocity) + 1e-9), LIKE_SPEED)
        is_near = np.hypot(x - own.x, y - own.y) < FLOCK_LENGTHS * own.length
        is_known, flock = keeps_pace & is_near & ~np.isnan(bird), Odds()
        if is_known.sum() >= FLOCK:
            means = np.array([bird[is_known].mean(), aircraft[is_known].mean()])
            if own.bird < min(means[0] - UNLIKE_ODDS, -1):
                return Odds(), False
            shared = np.minimum(2 * means + GROUP_PRIOR, MOST_AGAINST)
            flock = Odds(*np.maximum(shared, np.negative(MOST_FOR)).tolist())

        goes_along = keeps_pace & (
            np.abs(np.angle(velocities * velocity.conjugate())) < LIKE_HEADING
        )
        if goes_along.sum() < CROWD:
            return flock, False
        lives = (seen - born)[goes_along & (self._time - seen > GONE_SECONDS)]
        if len(lives) >= CROWD:
            return flock, bool(own.seen - own.born < 3 * lives.max())
        if self._time - born[goes_along].max() > NEWCOMER_SECONDS:
            return flock, False
        slow, quick = np.percentile(np.abs(velocities[goes_along]), (25, 75))
        return flock, bool(goes_along.sum() > is_like.sum() / 2 and quick > FORMATION_SPREAD * slow)

    def has_been_near(self, x: float, y: float) -> bool:
        return any(max(abs(one.x - x), abs(one.y - y)) < NEAR_PX for one in self.members.values())


def _is_within(ratios: Array, factor: float) -> Array:
    within: Array = (ratios < factor) & (ratios > 1 / factor)
    return within
