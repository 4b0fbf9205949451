import numpy as np
import pytest

from skyspeck.evaluation import Clip, score
from skyspeck.evaluation.notes import notes_on
from skyspeck.evaluation.resampling import differences

DRONE, FAR = (20, 20, 8, 8), (90, 90, 8, 8)


@pytest.mark.parametrize(
    ("labels", "rows", "hits", "false_alarms"),
    [
        ([DRONE], [(23, 24, 8, 8)], 1, 0),
        ([DRONE], [(23, 24.01, 8, 8)], 0, 1),
        ([DRONE], [(24, 24, 0, 0)], 1, 0),
        ([(0, 0, 40, 10)], [(20, 0, 40, 10)], 1, 0),
        ([(0, 0, 40, 10)], [(21, 0, 40, 10)], 0, 1),
        ([DRONE], [DRONE, DRONE], 1, 1),
        ([DRONE, (26, 20, 8, 8)], [(24, 20, 8, 8, 0.9), (17, 20, 8, 8, 0.8)], 2, 0),
        ([(*DRONE, 1, "bird")], [DRONE], 0, 0),
        ([(*DRONE, 1, "bird"), (22, 20, 8, 8)], [DRONE], 1, 0),
    ],
    ids=[
        "at-5-px",
        "beyond",
        "a-point",
        "large",
        "beyond-large",
        "double",
        "nearest",
        "on-a-bird",
        "beside-a-bird",
    ],
)
def test_what_hits(boxes, labels, rows, hits, false_alarms):
    figures = score([Clip("a", {0: boxes(*labels)})], {"a": {0: boxes(*rows)}}).figures
    assert (figures["hits"], figures["false_alarms"]) == (hits, false_alarms)


def test_curves_and_rates_by_hand(boxes):
    """Ten frames, four drones, and the ranking hit, false, hit, false, false, hit."""
    clip = Clip.sequence("a", dict.fromkeys(range(4), boxes(DRONE)), range(10))
    ranking = [(0, DRONE), (5, FAR), (1, DRONE), (6, FAR), (7, FAR), (2, DRONE)]
    found = {frame: boxes((*box, 0.9 - rank / 10)) for rank, (frame, box) in enumerate(ranking)}
    scores = score([clip], {"a": found}, min_score=0.55, square_degrees=4)
    expected = {
        "ap_centre": (26 + 25 * 2 / 3 + 25 / 2) / 1.01,
        "pr_auc": 25 * (1 + 2 / 3 + 1 / 2),
        "roc_auc": 25 * (1 + 0.9 + 0.7),
        "pd_at_0.01": 25,
        "pd_at_0.1": 50,
        "best_f1": 60,
        "best_f1_from_score": 0.4,
        "precision": 50,
        "recall": 50,
        "false_alarms_per_frame": 0.2,
        "false_alarms_per_square_degree": 0.05,
    }
    assert {key: scores.figures[key] for key in expected} == pytest.approx(expected, abs=0.005)
    assert scores.curves["centre"]["recall"] == [25, 50, 75]
    assert scores.curves["centre"]["false_alarms_per_frame"] == [0, 0.1, 0.3]
    assert scores.by_size["0-10 px"] == {
        "drones": 4,
        "recall": 50,
        "best_recall": 75,
        "recall50": 50,
    }


def test_alerts_by_hand(boxes):
    frames = range(900)
    drone = Clip.sequence("drone", dict.fromkeys(range(10, 90), boxes(DRONE)), frames, fps=10)
    bird = Clip.sequence("bird", dict.fromkeys(range(9), boxes((*DRONE, 1, "bird"))), frames, 10)
    found = {
        "drone": {
            frame: boxes(
                (*DRONE, 1, "drone" if frame >= 25 else "unknown", 1), (*FAR, 1, "drone", 2)
            )
            for frame in range(20, 60)
        },
        "bird": {frame: boxes((*DRONE, 1, "drone", 1), (*FAR, 1, "bird", 2)) for frame in range(9)},
    }
    expected = {
        "drone_clips_alerted": 1,
        "other_clips_alerted": 1,
        "alerts_on_drones": 1,
        "alerts_on_others": 1,
        "alerts_on_nothing": 1,
        "false_alerts_per_hour": 40,
        "median_frames_to_alert": 15,
        "median_seconds_to_alert": 1.5,
        "idf1": round(100 * 2 * 40 / (80 + 80 + 9), 2),
    }
    figures = score([drone, bird], found, resamples=0).figures
    assert {key: figures[key] for key in expected} == expected


def test_idf1_is_not_guessed_for_two_drones_without_identities(boxes):
    clip = Clip.sequence("pair", {0: boxes(DRONE, FAR)}, range(2))
    scores = score([clip], {"pair": {0: boxes((*DRONE, 1, "drone", 1))}})
    assert "idf1" not in scores.figures
    assert any("IDF1 leaves out" in note for note in notes_on(scores, from_file=False))


def test_detections_for_no_clip_are_refused(boxes):
    with pytest.raises(ValueError, match="'b', but no such clip"):
        score([Clip("a", {})], {"b": {0: boxes(DRONE)}})


def stills_of(boxes, scenes, found_in, each=1):
    names = [(f"{scene}-{n}", scene) for scene in range(scenes) for n in range(each)]
    clips = [Clip(name, {0: boxes(DRONE)}, scene=f"scene {scene}") for name, scene in names]
    return clips, {name: {0: boxes(DRONE)} for name, scene in names if scene < found_in}


def test_intervals_draw_whole_scenes_and_follow_the_seed(boxes):
    clips, found = stills_of(boxes, scenes=25, found_in=15, each=8)
    first, again, other = (score(clips, found, resamples=200, seed=seed) for seed in (0, 0, 1))
    # A share of 25 scenes has a standard error of 9.8 points. Of 200 stills it would be 3.5.
    assert first.intervals["recall"] == pytest.approx((60 - 19, 60 + 19), abs=5)
    assert first.by_size["0-10 px"]["recall_interval"] == first.intervals["recall"]
    assert first.resampled == again.resampled != other.resampled


def test_a_change_is_resampled_in_pairs(boxes):
    worse, better = (score(*stills_of(boxes, 40, found), resamples=200) for found in (20, 26))
    assert worse.intervals["recall"][1] > better.intervals["recall"][0]
    change = differences(better, worse, paired=True)["recall"]
    assert change["change"] == 15
    assert 0 < change["interval"][0] < 15 < change["interval"][1]


def test_a_crowd_is_not_matched_all_against_all(boxes):
    crowd = boxes(*((x, y, 8, 8) for x, y in np.mgrid[:2000:20, :2000:20].reshape(2, -1).T))
    scores = score([Clip("swarm", {0: crowd})], {"swarm": {0: crowd}})
    assert scores.figures["hits"] == len(scores.tally.matcher.drone_pairs.row) == 10_000
