from datetime import UTC, datetime

import numpy as np
import pytest
from fusion_sites import (
    eth_flight,
    film,
    filmed,
    geodetic,
    misaimed,
    ring,
    score,
    spoiled,
    straight,
    wandering,
)

from skyspeck.core.errors import InputError
from skyspeck.fusion.calibration import calibrate
from skyspeck.fusion.flight_log import FlightLog, read_flight_log
from skyspeck.fusion.incidents import Fusion
from skyspeck.fusion.recordings import locate

FLIGHT, SECONDS = wandering(1), 90


def wrong(recordings, late=None):
    return [
        misaimed(x, 6 * (-1) ** n, 3 * (-1) ** (n // 2), 0, (late or {}).get(n, 0))
        for n, x in enumerate(recordings)
    ]


def log_of(flight, clock=0.0, height=0.0):
    times = np.arange(SECONDS, dtype=float)
    return FlightLog(times + clock, np.transpose(geodetic(np.add(flight(times), (0, 0, height)).T)))


def aim_error(results, cameras):
    aims = [
        [(x.pose.heading, x.pose.tilt, x.pose.roll) for x in (a.camera, b)]
        for a, b in zip(results, cameras, strict=True)
    ]
    return np.abs(np.diff(aims, axis=1)).max()


@pytest.mark.parametrize("late", [0.2, -7.3])
def test_aims_and_the_odd_clock_are_found_among_clutter_and_other_drones(late):
    recordings = wrong(filmed(ring(3), [FLIGHT, wandering(2)], SECONDS), {0: late})
    results = calibrate([spoiled(x, n) for n, x in enumerate(recordings)])
    assert aim_error(results, ring(3)) < 0.1
    assert [x.camera.clock_offset for x in results] == pytest.approx([-late, 0, 0], abs=0.01)
    assert max(result.miss_px for result in results) < 1


@pytest.mark.parametrize(("clock", "height", "offset"), [(0, 0, -0.2), (1.8e9 + 0.1, -480, 0)])
def test_a_log_serves_one_camera_whatever_its_clock_and_zero_of_altitude(clock, height, offset):
    (recording,) = wrong(filmed(ring(1), [FLIGHT], SECONDS), {0: 0.2})
    results = calibrate([spoiled(recording, 0)], log_of(FLIGHT, clock, height))
    assert aim_error(results, ring(1)) < 0.15
    assert results[0].camera.clock_offset == pytest.approx(offset, abs=0.01)


HOVER, LINE = straight((0, 0, 30)), straight((-50, -10, 30), (1, 0.2, 0))


@pytest.mark.parametrize(
    ("flight", "cameras", "has_log"),
    [
        (HOVER, 3, False),
        (LINE, 3, False),
        (HOVER, 1, True),
        (LINE, 1, True),
        (FLIGHT, 2, False),
        (FLIGHT, 1, False),
    ],
)
def test_a_flight_that_does_not_fix_the_answer_is_refused(flight, cameras, has_log):
    with pytest.raises(InputError, match="Fly for two minutes"):
        calibrate(
            wrong(filmed(ring(cameras), [flight], SECONDS)), log_of(flight) if has_log else None
        )


@pytest.mark.parametrize("seed", range(3))
def test_cameras_that_saw_different_flights_are_refused(seed):
    with pytest.raises(InputError, match="does not fix"):
        calibrate([film(x, [wandering(n + 3 * seed)], SECONDS) for n, x in enumerate(ring(3))])


def test_the_log_of_another_flight_is_refused():
    with pytest.raises(InputError, match="does not fix"):
        calibrate(filmed(ring(1), [FLIGHT], SECONDS), log_of(wandering(2)))


@pytest.mark.usefixtures("data")
def test_the_real_flight_is_located_after_calibration():
    clean, flights = eth_flight(until=200)
    recordings = wrong(clean, {0: 0.2})
    cameras = [result.camera for result in calibrate(recordings)]
    recordings = [x._replace(camera=c) for x, c in zip(recordings, cameras, strict=True)]
    assert score(locate(Fusion(cameras), recordings), flights, clean).median < 0.5


def test_logs_are_read_as_loggers_and_spreadsheets_write_them(tmp_path):
    points = [(1.8e9 + n, 47.4 + n / 1e5, 8.5, 30.48) for n in range(12)]

    def utc(time):
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"

    track = "".join(
        f'<trkpt lat="{a}" lon="{o}"><ele>{h}</ele><time>{utc(t)}</time></trkpt>'
        for t, a, o, h in points
    )
    texts = {
        "a.GPX": f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{track}</trkseg></trk></gpx>',
        "b.csv": "\ufeffLat;Lon;Time;Alt\r\n0;0;1;0\r\n"
        + "".join(f"{a};{o};{utc(t)};{h}\r\n".replace(".", ",") for t, a, o, h in points[::-1]),
        "c.csv": "time(millisecond),latitude,longitude,altitude(feet)\n"
        + "".join(f"{t * 1000},{a},{o},100\n" for t, a, o, _ in points),
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode())
        assert np.column_stack(read_flight_log(tmp_path / name)) == pytest.approx(
            np.array(points), abs=1e-6, rel=0
        )


@pytest.mark.parametrize(
    "header",
    [
        "HOME.latitude,OSD.flyTime,OSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.altitude [m]",
        "speed_m,state,time_s,lat_deg,lon_deg,GPS_alt_m",
    ],
)
def test_a_log_s_bad_rows_are_counted_and_spoil_no_others(tmp_path, caplog, header):
    good = np.column_stack(log_of(FLIGHT))[:40]
    lines = [f"1,0m 1s,{','.join(map(str, row))}".encode() for row in good]
    lines[10:10] = b'1,"\xff\0', b"1,x,1.01,47.4", lines[8] + lines[9], b"1,x,1.02,4.4,8.5,480"
    lines += [b"1,x,9e9,47.4,8.5,480"]
    early = [b"1,x,-2,47.4,8.5,", b"1,x,-1,47.4,8.5,"]
    (tmp_path / "log.csv").write_bytes(b"\n".join([b"sep=,", header.encode(), *early, *lines]))
    assert np.array_equal(np.column_stack(read_flight_log(tmp_path / "log.csv")), good)
    assert "left out: 7; the first is line 3" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,east,north\n", "header time,latitude"),
        ("time,lat,lon,alt\n1,470,8,3\n", "line 2"),
        ("time,lat,lon,alt\n", "too few"),
        ("time,lat,lon,alt\n" + "".join(f"{n}e-9,47,8,3\n" for n in range(20)), "spans 1.9e-08 s"),
        ("time,lat,lon,alt\n" + "".join(f"{n}e5,47,8,3\n" for n in range(20)), "timed in seconds"),
    ],
)
def test_a_faulty_log_is_named(tmp_path, text, cause):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_flight_log(tmp_path / "log.csv")


def test_a_heading_that_is_far_wrong_is_found_from_the_log():
    (recording,) = filmed(ring(1), [FLIGHT], SECONDS)
    results = calibrate([misaimed(recording, 150, -10)], log_of(FLIGHT, 1.8e9, -480))
    assert aim_error(results, ring(1)) < 0.15
