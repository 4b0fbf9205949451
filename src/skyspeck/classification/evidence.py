"""What the classifier is told of a track, and what it tells the alert rule."""

from typing import NamedTuple

CLASSES = "drone", "bird", "aircraft"


class Observation(NamedTuple):
    """A track's box in one frame."""

    key: int
    x: float
    y: float
    width: float
    height: float
    vx: float
    """Its velocity against the scene, in pixels a second."""
    vy: float
    strength: float
    """A running mean of the detector's log odds."""
    is_confirmed: bool
    is_flashing: bool
    label: str
    """The class that the detector gave this box, or `unknown`."""

    @property
    def length(self) -> float:
        return max(self.width, self.height)


class Odds(NamedTuple):
    """What one cue says: the log odds of each other kind against a drone. 0 says nothing."""

    bird: float = 0.0
    aircraft: float = 0.0
    ground: float = 0.0


class Evidence(NamedTuple):
    """All that is known of one track. Each field has one source, and none is a verdict."""

    seconds: float = 0.0
    """How long it has been watched."""
    length: float = 0.0
    """The longer side of its box, in pixels."""
    is_plain: bool = False
    """The detector is sure that something is there."""
    own_class: str = ""
    """What a user's own detector calls it, if that is none of our classes."""

    # From the scene.
    is_in_sky: bool = False
    is_before_ground: bool = False
    """No sky is near it. At the skyline or the edge of a cloud, it is neither."""
    has_appeared: bool = False
    """It came plainly into the middle of a fixed camera's view, where nothing had been."""

    # From the appearance model, which says nothing of a speck.
    has_shape: bool = False
    """It is large enough to be known by its appearance, or it has been."""
    appearance: Odds = Odds()
    marked_as: str = ""
    """The kind of a site's marked false alerts that it looks like, if any."""

    # From the track network.
    shape: Odds = Odds()
    wing_beat: Odds = Odds()
    path: Odds = Odds()
    surroundings: Odds = Odds()

    # From its course.
    speed: float = 0.0
    """In pixels a second."""
    has_travelled: bool = False
    is_growing: bool = False
    is_manoeuvring: bool = False
    """It turns, stops or drifts about one place, as no distant aircraft does."""
    is_running_down: bool = False
    """It is round, and goes straight down at a length a second or more."""
    is_darting: bool = False
    """It swerves harder than a drone of its size could."""

    # From the group of tracks that move as it does.
    group: Odds = Odds()
    is_in_stream: bool = False
    """Many others pass as it does, as snow or traffic would."""

    @property
    def is_moving(self) -> bool:
        """Whether it covers half its length a second, as any bird does and no hovering drone."""
        return self.speed > self.length / 2
