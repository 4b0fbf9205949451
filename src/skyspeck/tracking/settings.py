"""The tracker's knobs."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class TrackerSettings:
    """Odds are log odds in one frame. A track's score sums them, a 30th of a second at a time."""

    bias: float = 0.0
    """Added to every candidate's odds. Sensitivity sets it."""
    confirming_score: float = 30.0
    fading: float = 0.015
    """The share of the score lost a frame, so that what is barely likely never adds up."""
    still_handicap: float = 3.0
    """Taken from the odds of what stands still, most of which is scenery or a sensor's fault."""
    jerk_share: float = 0.1
    """How often a target jumps: the camera jerked unmeasured, or frames were lost unnoticed."""
    tentative_gap_seconds: float = 0.25
    confirmed_gap_seconds: float = 2.0
    """A track ends when it has not been seen for so long."""
    bridge_seconds: float = 0.1
    """A gap this short gets a predicted box."""
    rescue_seconds: float = 0.5
    """For so long a confirmed track takes candidates that would not count on their own."""
    reidentify: bool = True
    """Whether a track that starts as another of its size vanishes takes over its number."""
    join_parts: bool = True
    """Whether a track that starts within a confirmed one is taken for a part of it."""
    hold_hovering: bool = True
    """Whether a target that has come to rest is followed by its contrast and size."""
