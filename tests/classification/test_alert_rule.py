"""The rule, on beliefs that are made by hand."""

import numpy as np
import pytest

from skyspeck.classification import AlertRule
from skyspeck.classification.alert_rule import Verdict
from skyspeck.classification.belief import Belief, Calibration

POSSIBLE = Verdict("drone", "possible")


def belief_of(shape=(0, 0, 0), beat=(0, 0, 0), path=(0, 0, 0), flying=8.0, seconds=2.0):
    belief = Belief(Calibration())
    belief.has_moved, belief.length = True, 8
    belief.hear(np.array([shape, beat, path], float), flying, seconds)
    return belief


def decide(belief, before=None, age=3.0):
    return AlertRule().decide(belief, before or Verdict(), age)


def test_a_speck_with_no_evidence_is_a_possible_drone():
    assert decide(belief_of())[:2] == POSSIBLE[:2]


@pytest.mark.parametrize(
    ("cues", "verdict"),
    [
        ({"shape": (6, 0, 0)}, ("drone", "identified", "shape of a drone")),
        ({"beat": (0, 6, 0), "path": (0, 1, 0)}, ("bird", "", "wing beat")),
        ({"path": (0, 0, 6)}, ("aircraft", "", "slow and steady path")),
        ({"shape": (6, 0, 0), "flying": -6}, ("ground", "", "moves on the ground")),
    ],
)
def test_a_verdict_names_its_strongest_cue(cues, verdict):
    assert decide(belief_of(**cues)) == verdict


def test_a_path_alone_dismisses_nothing_that_flies_at_a_drones_pace():
    belief = belief_of(path=(0, 6, 6))
    assert decide(belief).label == "aircraft"
    belief.top_speed = 30
    belief.hear(None, 8, 0.1)
    assert decide(belief).label == "drone"


def test_a_glimpse_counts_for_less_than_a_long_look():
    assert decide(belief_of(beat=(0, 3, 0), seconds=2)).label == "bird"
    assert decide(belief_of(beat=(0, 3, 0), seconds=0.1)).label == "drone"


def test_doubt_waits_but_not_for_ever():
    rule = AlertRule()
    doubtful = belief_of(beat=(0, -rule.dismissed_below - 0.2, 0))
    assert decide(doubtful, age=1).label == "unknown"
    assert decide(doubtful, age=rule.latest_seconds).label == "drone"


def test_an_alert_is_withdrawn_only_on_clear_evidence():
    bar = -AlertRule().dismissed_below
    assert decide(belief_of(beat=(0, bar + 0.2, 0)), POSSIBLE).label == "drone"
    assert decide(belief_of(beat=(0, bar + 4, 0)), POSSIBLE).label == "bird"


def test_a_new_track_inherits_an_alert_but_no_dismissal():
    assert decide(Belief(Calibration()), POSSIBLE) == POSSIBLE
    assert decide(Belief(Calibration()), Verdict("bird")).label == "unknown"


def test_a_colour_detectors_classes_count_but_not_on_a_speck():
    birdlike, own = belief_of(), belief_of()
    birdlike.votes["bird"] = own.votes["balloon"] = 30
    birdlike.hear(None, 8, 0.1)
    assert birdlike.drone_odds == 0
    birdlike.length = 30
    birdlike.hear(None, 8, 0.1)
    assert birdlike.drone_odds < belief_of().drone_odds - 1
    assert decide(own).label == "balloon"
