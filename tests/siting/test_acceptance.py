"""`skyspeck accept`. The second tutorial's test runs it on videos, with the real detector."""

import re
from pathlib import Path

import numpy as np
import pytest
from fusion_sites import (
    camera_at,
    eth_flight,
    filmed,
    geodetic,
    local,
    misaimed,
    ring,
    straight,
    wandering,
    write_site,
)
from live_rehearsal import Rehearsal

from skyspeck.fusion.flight_log import read_flight_log
from skyspeck.fusion.recordings import Rows
from skyspeck.live.config.site_file import read_site
from skyspeck.live.siting.acceptance import Acceptance
from skyspeck.live.siting.flight_record import from_recordings
from skyspeck.live.siting.layout import Layout

SITE, LOG, PAGE = Path("site.toml"), Path("log.csv"), Path("site-acceptance.html")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_log(flight, times, clock=0.0):
    """With heights from the take-off, as drones give them."""
    latitudes, longitudes, altitudes = geodetic(flight(times).T)
    table = np.transpose([times + clock, latitudes, longitudes, altitudes - 450])
    np.savetxt(LOG, table, "%.8f", ",", header="time,lat,lon,alt", comments="")


def without(recording, start, end):
    times, found, _ = recording.rows
    kept = (times < start) | (times > end) | (found.track > 0)
    return recording._replace(rows=Rows(times[kept], found[kept]))


def judged(recordings):
    write_site(Path(), recordings)
    layout, names = Layout(SITE), [x.camera.name for x in recordings]
    record = from_recordings(layout, recordings)
    return Acceptance(layout, names, record, read_flight_log(LOG), 0.35)


def test_alerts_misses_and_errors_are_those_of_the_flight():
    flight, bird = wandering(1), straight((-20, -50, 15), (1, 2, 0))
    first, second, third = filmed(ring(3), [flight, bird], 30, fps=10)
    write_log(flight, np.arange(0, 30, 0.2), clock=1234.3)
    report = judged([without(first, 0, 8), without(second, 12, 22), misaimed(third, heading=9)])
    assert report.lag == pytest.approx(1234.3, abs=0.05)
    late, broken, astray = report.scores
    true = np.linalg.norm(flight(np.array([8, 29.6])) - local(*first.camera[2:5]), axis=1)
    assert [late.alerted_metres[n] for n in (0, -1)] == pytest.approx(true, abs=3)
    (miss,) = broken.misses
    assert (miss.start, miss.seconds) == pytest.approx((12, 10), abs=0.8)
    assert [x.other_alerts for x in report.scores] == [1, 1, 2] and not astray.alerted_metres
    assert np.median(report.errors) < 0.5 and report.other_trails == 1


def test_the_real_flight(skyspeck_command, data):
    recordings, (flight,) = eth_flight(until=150)
    write_log(flight, np.arange(0, 150, 0.2), clock=1_700_000_000.4)
    rows = write_site(Path(), recordings[::2])
    outcome = skyspeck_command("accept", SITE, *rows, "--log", LOG)
    assert float(re.search(r"were ([\d.]+) m from the log", outcome.stdout)[1]) <= 0.2
    page = PAGE.read_text()
    first_seen = flight(recordings[4].rows.times[0]) - local(*recordings[4].camera[2:5])
    assert re.search(rf"camera4</td>\s*<td[^>]*>{np.linalg.norm(first_seen):.0f} m", page)
    assert "For the customer" in page and "2023-11-14" in page


def test_a_flight_that_does_not_fix_the_clock_is_not_guessed_at(skyspeck_command):
    flight = straight((0, 400, 40), (0, -10, -1))
    cameras = [camera_at("a", (0, 0, 0), (0, 100, 10)), camera_at("b", (9, 0, 0), (0, -99, 0))]
    seen, unseen = filmed(cameras, [flight], 30, fps=10)
    write_log(flight, np.arange(0, 30, 0.5), clock=500)
    command = "accept", SITE, *write_site(Path(), [without(seen, 0, 20), unseen]), "--log", LOG
    assert "--start" in skyspeck_command(*command).stderr and not PAGE.exists()
    assert skyspeck_command(*command, "--start", 0).status == 0
    assert re.search(r">a</td>\s*<td[^>]*>20\d m.*>b</td>\s*<td[^>]*>never", PAGE.read_text(), re.S)


def test_the_log_of_another_flight_is_refused(skyspeck_command):
    rows = write_site(Path(), filmed(ring(2), [wandering(1)], 20, fps=5))
    write_log(straight((500, 900, 30), (3, 0, 0)), np.arange(0, 20, 0.5))
    outcome = skyspeck_command("accept", SITE, *rows, "--log", LOG)
    assert outcome.status == 1 and "another flight" in outcome.stderr
    assert "has no dates" in skyspeck_command("accept", SITE, "--log", LOG).stderr


def test_a_state_folder_gives_the_same(skyspeck_command, tmp_path, monkeypatch):
    cameras, flight = ring(2), wandering(1)
    write_site(Path(), filmed(cameras, [flight], 1))
    site = Rehearsal(read_site(SITE), tmp_path / "site-state", monkeypatch)
    site.store.heartbeat()
    site.fly(cameras[:1], flight, 0, 16)
    site.fly(cameras[1:], flight, 6, 10)
    site.run_to(50)
    site.store.heartbeat()
    write_log(flight, np.arange(0, 16, 0.2), clock=site.start)
    outcome = skyspeck_command("accept", SITE, "--log", LOG)
    assert float(re.search(r"were ([\d.]+) m from the log", outcome.stdout)[1]) < 1
    first = np.linalg.norm(flight(np.array(6)) - local(*cameras[1][2:5]))
    told = re.search(r">c1</td>\s*<td[^>]*>(\d+) m", PAGE.read_text())
    assert int(told[1]) == pytest.approx(first, abs=3)

    write_log(flight, np.arange(0, 16, 0.2), clock=site.start + 3600)
    assert "did not run" in skyspeck_command("accept", SITE, "--log", LOG).stderr
