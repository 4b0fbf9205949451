import numpy as np
import pymap3d
import pytest
from ptz import HERE, START, SimulatedHead, crossing, incident_at, mount_of, run, shows, trial

from skyspeck.core.detections import Detections
from skyspeck.core.geometry import Pose, bearing_of
from skyspeck.fusion.cameras import Camera
from skyspeck.fusion.incidents import Fusion
from skyspeck.live.equipment.cues import cue_of
from skyspeck.live.equipment.head import PoseHistory, Reading
from skyspeck.live.equipment.mount import ALL_ROUND, PANORAMA_WH, Mount, Setting, on_panorama


def seen(flight, until=np.inf, **keys):
    return lambda when: [incident_at(flight(when), START + when, **keys)] if when < until else []


@pytest.mark.parametrize("is_located", [True, False])
def test_a_crossing_drone_is_soon_in_the_narrow_view_and_stays_there(is_located):
    assert max(trial(seed, 120, is_located, seconds=5)[0] for seed in range(3)) <= 3


def test_it_returns_home_when_the_incident_is_over():
    head, flight = SimulatedHead(mount_of()), crossing(170, 40)
    home = head.pose
    poses = [head.pose for _ in run(head, seen(flight, until=4), 9)]
    assert shows(poses[39], flight(4)) and poses[39].field_of_view == pytest.approx(5, 0.01)
    assert poses[-1][:3] == pytest.approx(home[:3], abs=0.1)


@pytest.mark.parametrize("keys", [{"label": "bird"}, {"silenced": "authorised"}])
def test_it_does_not_follow_what_is_known(keys):
    head = SimulatedHead(mount_of())
    assert not any(x.following for _, x in run(head, seen(crossing(90, 30), **keys), 1))


def test_a_speck_draws_a_free_head_once_though_its_track_keeps_starting_anew():
    head, star = SimulatedHead(mount_of()), crossing(20, 30, 0)
    home = head.pose

    def twinkling(when):
        return seen(star, name=f"c0/{when // 15}", label="unknown")(when)

    poses = [head.pose for _ in run(head, twinkling, 70)]
    assert shows(poses[90], star(0)) and poses[90].field_of_view == pytest.approx(5, 0.01)
    assert np.array([x[1:3] for x in poses[160:]]) - home[1:3] == pytest.approx(0, abs=0.1)


def test_a_drone_takes_the_head_from_a_speck_and_keeps_it():
    head, speck, drone = SimulatedHead(mount_of()), crossing(20, 30, 0), crossing(80, 30, 0)

    def both(when):
        later = seen(speck, name="later", label="unknown")(when) * (when > 20)
        first = seen(speck, 4, name="speck", label="unknown")(when)
        return first + later + seen(drone, name="drone")(when) * (when > 2)

    followed = {round(elapsed, 1): x.following for elapsed, x in run(head, both, 45)}
    assert followed[1] == "speck" and {x for t, x in followed.items() if t > 3} == {"drone"}


def test_each_of_two_incidents_gets_a_look():
    head, first, second = SimulatedHead(mount_of()), crossing(20, 30, 0), crossing(80, 30, 0)

    def both(when):
        return seen(first, name="first")(when) + seen(second, name="second")(when)

    poses = [head.pose for _ in run(head, both, 13)]
    assert shows(poses[90], first(0)) and shows(poses[-1], second(0))


@pytest.mark.parametrize(
    ("at_s", "nudge"),
    [(0.6, (-0.3, 0, 0)), (4, (0.02, 0, 0)), (4, (0, -0.1, 0)), (4, (0, 0, -0.2))],
)
def test_a_person_takes_over_and_keeps_it(at_s, nudge):
    head = SimulatedHead(mount_of(yield_for=6))
    commands, obey = [], head.command

    def command(setting, now):
        commands.append(now - START)
        obey(setting, now)

    head.command, joystick = command, None
    for elapsed, _ in run(head, seen(crossing(150, 30)), 13):
        if at_s <= elapsed < at_s + 1:  # A joystick repeats itself while it is held.
            joystick = joystick or Setting(*head.place + nudge)
            obey(joystick, START + elapsed)
        if elapsed == at_s + 5:
            assert head.place == pytest.approx(list(joystick), abs=1e-3)
    assert not [x for x in commands if at_s + 1 < x < at_s + 6]
    assert commands[-1] > at_s + 6


def test_a_person_who_stops_it_on_its_way_keeps_it_too():
    head = SimulatedHead(mount_of(), pan_speed=30)
    for elapsed, follower in run(head, seen(crossing(150, 20, rate=0)), 6):
        if elapsed == 2:
            head.command(head.place + np.array([0.08, 0, 0]), START + elapsed)
        is_yielding = follower.is_yielding(START + elapsed)
    assert is_yielding and head.pose.heading < 90


def test_a_head_with_an_end_stop_is_not_taken_for_a_person_when_it_goes_the_long_way():
    head = SimulatedHead(mount_of(), is_endless=False)
    flight = crossing(170, 20)
    assert not any(x.is_yielding(START + t) for t, x in run(head, seen(flight), 10))
    assert shows(head.pose, flight(10))


def test_no_part_of_the_picture_leaves_the_limits():
    head = SimulatedHead(mount_of(headings=[320, 280], tilts=[5, 90], home=[0, 30]))
    flight = crossing(255, 8, course=100)  # It is nearest through what is barred, and flies there.
    has_seen_it = False
    for elapsed, _ in run(head, seen(flight), 14):
        edges = head.pose.directions([(0, 45), (160, 45), (80, 90)], (160, 90))
        for azimuth, elevation in map(bearing_of, edges):
            assert not 280.2 < azimuth < 319.8 and elevation > 4.8
        has_seen_it |= shows(head.pose, flight(elapsed)) and head.pose.field_of_view < 10
    assert has_seen_it and head.pose.heading == pytest.approx(0, abs=0.1)


def test_a_head_that_does_not_obey_is_noticed():
    head = SimulatedHead(mount_of())
    head.command = lambda *_: None
    verdicts = [x.is_disobeyed for _, x in run(head, seen(crossing(90, 30)), 6)]
    assert not verdicts[40] and verdicts[-1]


def test_a_distant_cameras_bearing_widens_the_view_to_take_in_its_ray():
    here = {"latitude": 51.5, "longitude": 0.0, "altitude": None}
    places = {"Dome": here, "Mast": here | {"longitude": 0.0003}}  # 21 m to the east.
    cue = cue_of(incident_at(np.array([0, 400, 1]), START, is_located=False), "Dome", places)
    assert cue.doubt == pytest.approx((11.8 - 0.8) / 2, abs=0.1)
    assert bearing_of(cue.direction)[0] == pytest.approx((11.8 + 0.8) / 2, abs=0.1)


def test_reversed_axes_and_an_uneven_zoom():
    config = mount_of(pan_range=[360, 0], tilt_range=[90, -10], zoom=[1, 4, 30]).config
    mount = Mount(config, 10, 90)
    pose = mount.pose_at(Setting(0.5, 0.2, 0.5))
    assert pose[:3] == pytest.approx((100, 30, 28.07), abs=0.01)
    assert mount.setting_for(pose) == pytest.approx((0.5, 0.2, 0.5))


def test_a_pose_is_given_in_a_slow_turn_but_not_in_a_swing_or_a_silence():
    history = PoseHistory()
    for tenth, heading in enumerate([359, 359.5, 0, 0.5, 1, 10, 20, 30]):
        history.add(Reading(tenth / 10, Pose(heading, 10, 20)))
    assert history.pose_at(0.15)[:3] == pytest.approx((359.75, 10, 20))
    assert history.pose_at(0.55) is None and history.pose_at(5) is None


def test_fusion_gets_the_true_directions_of_a_turned_camera():
    pose, found = Pose(200, 70, 10), Detections.of([[5, 5, 9, 9], [90, 60, 99, 70]], [1, 1])
    moved = on_panorama(found, (160, 90), pose)
    directions = ALL_ROUND.directions(moved.centre_xy, PANORAMA_WH)
    assert directions == pytest.approx(pose.directions(found.centre_xy, (160, 90)), abs=1e-5)


@pytest.mark.parametrize("apart_m", [150, 1])
@pytest.mark.parametrize("verdict", [("drone", "identified"), ("bird", "")])
def test_the_closer_look_joins_the_incident_and_settles_it(apart_m, verdict):
    flight, size_wh, fixed = crossing(20, 15), (640, 360), Pose(20, 15, 70)
    beside = pymap3d.enu2geodetic(apart_m, 0, 0, *HERE.values())
    fusion = Fusion(
        [Camera("Mast", fixed, *beside), Camera("Dome", ALL_ROUND, *HERE.values(), can_zoom=True)]
    )

    def box(pose, offset, label, certainty):
        right, down, ahead = offset @ pose.rotation
        x, y = np.divide(size_wh, 2) + pose.lens_for(size_wh).fx * np.array([right, down]) / ahead
        return Detections.of([[x - 2, y - 2, x + 2, y + 2]], [1], label, 1, certainty=certainty)

    for tenth in range(60):
        offset, when = flight(tenth / 10), tenth / 10
        fusion.observe(
            "Mast", when, box(fixed, offset - (apart_m, 0, 0), "drone", "possible"), size_wh
        )
        if tenth >= 20:
            pose = Pose(*bearing_of(flight(tenth // 3 * 0.3)), 5)
            found = on_panorama(box(pose, offset, *verdict), size_wh, pose)
            fusion.observe("Dome", when, found, PANORAMA_WH)
        if tenth == 0 or (tenth == 30 and verdict[1]):
            fusion.alert("Dome" if tenth else "Mast", 1)
        fusion.advance(when)
    (incident,) = fusion.live()
    assert (incident.label, incident.certainty or "") == verdict
    assert incident.cameras == ("Mast", "Dome")
    if apart_m > 100:
        assert incident.position.altitude == pytest.approx(30 + flight(incident.time)[2], abs=2)
