"""The rule, on evidence that is made by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.classification import AlertRule
from skyspeck.classification.alert_rule import Verdict
from skyspeck.classification.evidence import Evidence, Odds
from skyspeck.core.tracks import TOO_FAR

POSSIBLE = Verdict("drone", "possible")
SPECK = Evidence(
    seconds=3,
    is_plain=True,
    length=8,
    is_in_sky=True,
    surroundings=Odds(ground=-5),
    speed=40,
    has_travelled=True,
)
CREEPING = SPECK._replace(speed=2, path=Odds(aircraft=3))
NEAR = SPECK._replace(length=40, has_shape=True)
LOW = SPECK._replace(is_in_sky=False, is_before_ground=True)


def decide(seen, before=None, age=3.0, **changes):
    return AlertRule().decide(seen._replace(**changes), before or Verdict(), age)


def test_a_speck_that_flies_with_no_other_evidence_is_a_possible_drone():
    assert decide(SPECK)[:2] == POSSIBLE[:2]


@pytest.mark.parametrize(
    ("seen", "changes", "verdict"),
    [
        (
            SPECK,
            {"shape": Odds(-4, -4)},
            ("drone", "identified", "rigid, with the shape of a drone"),
        ),
        (SPECK, {"wing_beat": Odds(3), "shape": Odds(1)}, ("bird", "", "wing beat")),
        (SPECK, {"group": Odds(2)}, ("bird", "", "one of a flock")),
        (
            NEAR,
            {"appearance": Odds(5, 0, -3), "wing_beat": Odds(1)},
            ("bird", "", "looks like a bird"),
        ),
        (NEAR, {"appearance": Odds(2, 5, -3)}, ("aircraft", "", "looks like an aircraft")),
        (LOW, {"surroundings": Odds(ground=3)}, ("ground", "", "belongs to the ground around it")),
        (SPECK, {"is_in_stream": True}, ("unknown", "", "one of a stream, like rain or snow")),
        (SPECK, {"is_darting": True}, ("unknown", "", "darts like an insect")),
        (SPECK, {"own_class": "balloon"}, ("balloon", "", "")),
    ],
)
def test_a_verdict_names_what_decided_it(seen, changes, verdict):
    assert decide(seen, **changes) == verdict


def test_a_flicker_is_no_wing_beat_while_the_target_hovers():
    assert decide(NEAR, wing_beat=Odds(3)).label == "bird"
    assert decide(NEAR, POSSIBLE, wing_beat=Odds(3), speed=0).label == "drone"


def test_what_plainly_looks_like_a_drone_alerts_at_once_though_it_stands_before_the_ground():
    still = LOW._replace(
        length=300, has_shape=True, speed=0, has_travelled=False, surroundings=Odds(ground=4)
    )
    assert decide(still, age=0.6, appearance=Odds(-4, -4, -5))[:2] == ("drone", "identified")
    assert decide(still, appearance=Odds(-4, -4, -1)).label == "ground"


@pytest.mark.parametrize(
    ("sign", "reason"),
    [
        ({"is_growing": True}, "keeps growing"),
        ({"is_manoeuvring": True}, "turns, stops or drifts as a drone does"),
        ({"has_appeared": True}, "has appeared where nothing was"),
        (
            {"is_in_sky": False, "is_before_ground": True, "path": Odds(aircraft=0.5)},
            "flies, and nothing rules out a drone",
        ),
    ],
)
def test_a_speck_that_creeps_is_too_far_to_tell_until_it_shows_a_sign(sign, reason):
    assert decide(CREEPING) == ("unknown", "", TOO_FAR)
    assert decide(CREEPING, **sign) == ("drone", "possible", reason)


@pytest.mark.parametrize("sensitivity", [0.85, 1])
def test_a_high_sensitivity_alerts_on_any_speck_that_creeps_but_not_on_a_star(sensitivity):
    rule = AlertRule.of(sensitivity)
    assert rule.decide(CREEPING._replace(shape=Odds(0, 3)), Verdict(), 3).label == "drone"
    assert rule.decide(CREEPING._replace(has_travelled=False), Verdict(), 3).label == "unknown"


odds = st.builds(Odds, *[st.floats(-9, 9)] * 3)


@given(odds, odds, odds, odds, st.floats(0, 3), st.sampled_from([Verdict(), POSSIBLE]))
def test_nothing_dismisses_a_speck_that_stands_in_the_sky(shape, beat, path, around, speed, before):
    seen = CREEPING._replace(shape=shape, wing_beat=beat, path=path, surroundings=around)
    verdict = decide(seen, before, speed=speed)
    assert not verdict.is_dismissed
    assert verdict.label == "drone" or before != POSSIBLE


@given(odds, odds, odds, st.floats(0, 500))
def test_only_a_wing_beat_dismisses_a_speck_in_the_sky(shape, path, around, speed):
    assert not decide(SPECK, shape=shape, path=path, surroundings=around, speed=speed).is_dismissed


def test_a_drone_that_stops_before_the_ground_keeps_its_alert():
    stopped = LOW._replace(speed=0.5, surroundings=Odds(ground=5))
    assert (decide(stopped, POSSIBLE).label, decide(stopped).label) == ("drone", "ground")


def test_doubt_waits_but_not_for_ever():
    rule = AlertRule()
    doubtful = SPECK._replace(wing_beat=Odds(rule.dismissed_above - 0.2))
    assert decide(doubtful, seconds=1).label == "unknown"
    assert decide(doubtful, seconds=rule.latest_seconds).label == "drone"


def test_an_alert_is_withdrawn_only_on_clear_evidence():
    bar = AlertRule().dismissed_above
    assert decide(SPECK, POSSIBLE, wing_beat=Odds(bar + 0.2)).label == "drone"
    assert decide(SPECK, POSSIBLE, is_in_stream=True).label == "drone"
    assert decide(SPECK, POSSIBLE, wing_beat=Odds(bar + 4)).label == "bird"


def test_a_new_track_inherits_an_alert_but_no_dismissal():
    assert decide(Evidence(), POSSIBLE) == POSSIBLE
    assert decide(Evidence(), Verdict("bird")).label == "unknown"


def test_one_dismissal_does_not_lower_the_bar_for_another():
    assert decide(NEAR, Verdict("ground"), appearance=Odds(-2, 0.1, -4)).label == "drone"


@pytest.mark.parametrize("sensitivity", [0.5, 0.8, 1])
def test_a_speck_that_stands_and_grows_alerts_at_any_higher_sensitivity(sensitivity):
    seen = CREEPING._replace(is_growing=True, speed=0.1, surroundings=Odds(ground=4))
    assert AlertRule.of(sensitivity).decide(seen, Verdict(), 9).label == "drone"
