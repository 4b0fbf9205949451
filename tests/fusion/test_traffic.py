import json
import tomllib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread
from zoneinfo import ZoneInfo

import pytest

from skyspeck.core.errors import InputError
from skyspeck.fusion.adsb import read_aircraft
from skyspeck.fusion.geoid import sea_level
from skyspeck.live.config.site_file import read_site
from skyspeck.live.config.survey import read_survey
from skyspeck.live.config.traffic import AdsbConfig, AuthorisedConfig

NOW = 1_800_000_000.0
PLACE = {"lat": 47.5, "lon": 8.6, "seen_pos": 2}
FEED = {
    "now": NOW,
    "aircraft": [
        {"flight": "SWR12   ", "alt_baro": 900, "alt_geom": 1000, "gs": 100, "track": 90} | PLACE,
        {"hex": "4b1234", "altitude": 2000, "speed": 100, "track": 0, "vert_rate": -600} | PLACE,
        {"flight": "TAXIING", "alt_baro": "ground", "alt_geom": 1400} | PLACE,
        {"flight": "LOST", "alt_baro": 900} | PLACE | {"seen_pos": 50},
        {"flight": "DRONE", "alt_geom": 300, "category": "B6"} | PLACE,
        {"flight": "NOWHERE", "alt_baro": 900},
        {"flight": "BROKEN", "alt_baro": 900, "lat": "north", "lon": float("nan")},
        None,
    ],
}


@pytest.fixture
def feed(tmp_path):
    (tmp_path / "aircraft.json").write_text(json.dumps(FEED))
    return tmp_path / "aircraft.json"


def test_aircraft_in_the_air_are_read_from_readsb_and_the_older_dump1090(feed):
    new, old = read_aircraft(feed, NOW + 1)
    assert new[:5] == ("SWR12", NOW - 2, 47.5, 8.6, 304.8)
    assert new.velocity == pytest.approx((51.44, 0, 0), abs=0.01)
    assert (old.call_sign, old.altitude) == ("4b1234", 609.6)
    assert old.velocity == pytest.approx((0, 51.44, -3.05), abs=0.01)
    assert old.slack > new.slack


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(FEED | {"now": NOW - 600}), "stale: written 600 s ago"),
        (json.dumps(FEED | {"now": NOW + 600}), "in the future"),
        (json.dumps(FEED)[:50], "malformed: not JSON"),
        ("[]", "malformed"),
        ('{"now": 1800000000, "aircraft": 3}', "malformed"),
        (" " * 10_000_001, "limit of 10 MB"),
    ],
    ids=range(6),
)
def test_a_faulty_feed_is_named(feed, text, cause):
    feed.write_text(text)
    with pytest.raises(InputError, match=f"aircraft.json: .*{cause}"):
        read_aircraft(feed, NOW)


def test_a_feed_by_url_and_its_faults_without_the_password(feed):
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=feed.parent)
    ) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://me:se@cret@127.0.0.1:{server.server_port}"
        assert len(read_aircraft(f"{url}/aircraft.json", NOW)) == 2
        with pytest.raises(InputError, match="answered 404") as fault:
            read_aircraft(f"{url}/other.json", NOW)
        server.shutdown()
    assert "cret" not in str(fault.value)


def test_an_aggregators_feed_is_read_as_a_receivers(feed):
    expected = read_aircraft(feed, NOW)
    for listed, aircraft in (FEED["aircraft"], expected), (None, []):
        feed.write_text(json.dumps({"ac": listed, "msg": "No error", "now": int(NOW * 1000)}))
        assert read_aircraft(feed, NOW) == aircraft


@pytest.mark.parametrize(
    ("latitude", "longitude", "metres"),
    [
        (38.628155, -90.220845, -31.63),
        (-14.621217, -54.978886, -2.97),
        (46.874319, 102.448729, -43.58),
        (-23.617446, 133.874712, 15.87),
        (38.625473, -0.0005, 50.07),
        (0, 180, 21.15),
        (-90, 0, -29.53),
    ],
)
def test_sea_level_is_that_of_egm96(latitude, longitude, metres):
    assert sea_level(latitude, longitude) == pytest.approx(metres, abs=0.1)


SITE = """adsb.file = "aircraft.json"
[[camera]]
name = "North"
source = "rtsp://127.0.0.1"
sensor = "thermal"
latitude = 38.625473
longitude = -0.0005
heading = 0
field_of_view = 40
"""


def test_a_site_with_a_feed_needs_an_altitude_which_may_count_from_the_sea(
    tmp_path, skyspeck_command
):
    (path := tmp_path / "site.toml").write_text(SITE)
    assert "no camera has an altitude" in skyspeck_command("watch", path, "--check").stderr
    path.write_text(f"{SITE}altitude_above_sea = 450")
    assert "altitude" not in skyspeck_command("watch", path, "--check").stderr
    ((surveyed,), (watched,)) = read_survey(path), read_site(path).camera
    assert (
        surveyed.above_ellipsoid == watched.position["altitude"] == pytest.approx(500.07, abs=0.1)
    )
    path.write_text(f"{SITE}altitude_above_sea = 450\naltitude = 500")
    with pytest.raises(InputError, match="not both"):
        read_site(path)


def test_a_feed_has_one_source():
    assert AdsbConfig(url="http://receiver/aircraft.json").source.startswith("http")
    with pytest.raises(ValueError, match="either"):
        AdsbConfig()


FLIGHT = """name = "Survey"
start = 2027-01-15T09:00:00
end = "2027-01-15 10:00"
area = [[47.4, 8.5], [47.4, 8.6], [47.5, 8.6]]
"""


def test_an_authorised_flights_times_are_the_sites():
    flight = AuthorisedConfig(**tomllib.loads(FLIGHT)).flight(ZoneInfo("Europe/Zurich"))
    assert (flight.start, flight.end) == (NOW, NOW + 3600)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"area": None}, "either an area"),
        ({"end": "2027-01-16"}, "a day and a time"),
        ({"end": "2027-01-15T08:00"}, "after the start"),
        ({"end": "2027-01-15T10:00Z"}, "both start and end"),
    ],
)
def test_an_unclear_authorised_flight_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        AuthorisedConfig(**tomllib.loads(FLIGHT) | change)
