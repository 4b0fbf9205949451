import socket

import pytest
from live_rig import LOOPBACK, wait_for

from skyspeck.core.errors import InputError
from skyspeck.live.config.site_file import read_site

PLACED = {"latitude": 51.5, "longitude": -0.25, "heading": 100, "field_of_view": 40}


def ptz(address, password="p@ss/w#rd", **more):
    """Dotted keys, since the tests' site files have no inner tables."""
    keys = {"url": f"http://admin:{password}@{address}", "tilt_range": [-90, 90], "zoom": 10}
    return PLACED | {f"ptz.{key}": value for key, value in (keys | more).items()}


def test_bearings_follow_the_head_though_its_clock_is_wrong(
    onvif_camera, supervisor_of, hovering, caplog
):
    camera = onvif_camera(clock_ahead_s=7200)
    supervisor = supervisor_of(hovering | ptz(camera.address))
    for pan, tilt, bearing in ((0.0, 0.0, (100, 0)), (0.5, 0.25, (190, 22.5))):
        camera.head.absolute_move(pan, tilt, 0.5)

        def is_told(bearing=bearing):
            told = [x for live in supervisor.incidents.live() for x in live["bearings"]]
            return pytest.approx(bearing, abs=0.2) in [(x["azimuth"], x["elevation"]) for x in told]

        wait_for(is_told)
    assert "ahead of this machine's" in caplog.text
    assert not any("Move" in request for request in camera.asked)


def test_a_camera_that_is_set_aside_turns_to_anothers_drone_and_goes_home_at_the_end(
    onvif_camera, supervisor_of, hovering, spot_clip
):
    camera = onvif_camera()
    dome = {"name": "Dome", "source": spot_clip(shown=[]), "loop": True}
    supervisor = supervisor_of(
        hovering | PLACED | {"heading": 145, "tilt": 30},
        dome | ptz(camera.address, follow=True, home=[100, 9]),
        running=False,
    )
    supervisor.start()
    try:
        state = camera.head.state
        wait_for(lambda: (state.pan, state.tilt) == pytest.approx((45 / 180, 30 / 90), abs=0.005))
        assert state.zoom == pytest.approx((8.34 - 1) / 9, abs=0.01)
    finally:
        supervisor.stop()
    wait_for(lambda: (state.pan, state.tilt, state.zoom) == pytest.approx((0, 0.1, 0)))


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [("login", "refuses the user name or password"), ("silence", "does not answer within")],
)
def test_a_faulty_head_is_a_problem_and_holds_back_no_alert(
    fault, complaint, onvif_camera, supervisor_of, hovering, cleanup, monkeypatch
):
    address = onvif_camera().address
    if fault == "silence":
        monkeypatch.setattr("skyspeck.live.equipment.steering.TIMEOUT_S", 0.2)
        address = f"{LOOPBACK}:{cleanup(socket.create_server((LOOPBACK, 0))).getsockname()[1]}"
    supervisor = supervisor_of(hovering | ptz(address, password="hunter2"))
    assert wait_for(lambda: supervisor.events("alert"))[0]["azimuth"] is None
    (problem,) = wait_for(lambda: [x for x in supervisor.problems() if complaint in x])
    assert problem.startswith("North's head is not being read") and "hunter2" not in problem


def test_watch_test_says_where_the_head_looks(onvif_camera, site_file, skyspeck_command, tmp_path):
    camera = onvif_camera()
    camera.head.absolute_move(0.25, 0.5, 1.0)
    source = {"source": f"rtsp://{LOOPBACK}:9"}
    _, _, said = skyspeck_command("watch", "--test", site_file(source | ptz(camera.address)))
    assert "heading 145.0°, tilt 45.0° and a view of 4.2°" in said


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"ptz.follow": True}, "needs a home"),
        ({"ptz.home": [10, 0], "ptz.headings": [20, 200]}, "home lies outside the limits"),
        ({"ptz.zoom": 0.5}, "expected a ratio"),
        ({"tilt": 5}, "must stand level"),
        ({"ptz.hom": [0, 0]}, "did you mean home"),
    ],
)
def test_faults_in_the_table_are_named(keys, complaint, site_file):
    with pytest.raises(InputError, match=complaint):
        read_site(site_file({"source": "rtsp://127.0.0.1"} | ptz(LOOPBACK) | keys))
