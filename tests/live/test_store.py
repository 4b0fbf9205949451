import json
import sqlite3
import time
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from skyspeck.core.errors import InputError
from skyspeck.live.config.site_file import read_site
from skyspeck.live.controls import Controls, FlightPlan
from skyspeck.live.storage.database import FILE_NAME, lock_folder
from skyspeck.live.storage.descriptions import Descriptions
from skyspeck.live.storage.examples import export_examples
from skyspeck.live.storage.incidents import Search
from skyspeck.live.storage.store import Store


def test_events_and_reviews_are_there_after_a_restart(store, event, tmp_path):
    first, second, third = event(), event(), event()
    end = event("track_end", alert=first["id"])
    for each in (event("camera_online"), first, second, end, third):
        store.append(each)
    store.judge(first["id"], "not_drone")
    store.acknowledge_through(3)

    again = Store(tmp_path)
    assert [(x.event, x.end, x.mark, bool(x.acknowledged)) for x in again.alerts(10)] == [
        (third, None, None, False),
        (second, None, None, True),
        (first, end, "nothing", True),
    ]
    assert [x.event for x in again.alerts(1, before=5)] == [second]
    assert again.open_alerts() == [second, third]
    assert again.count_unacknowledged() == 1


def test_the_reserve_takes_events_without_the_files_growing(store, event, tmp_path):
    store.keep_up()
    sizes = {path: path.stat().st_size for path in tmp_path.iterdir()}
    for _ in range(300):
        store.append(event())
    assert {path: path.stat().st_size for path in tmp_path.iterdir()} == sizes


def test_events_that_cannot_be_written_are_served_and_written_later(store, event, tmp_path):
    store.database.rows("PRAGMA max_page_count = 1")
    events = [event() for _ in range(30)]
    for each in events:
        store.append(each)
    assert "full" in store.problem
    assert [each for _, each in store.events_after(0, 100)] == events
    assert store.alerts(1)[0].event == events[-1]
    store.acknowledge(events[-1]["id"])
    assert store.count_unacknowledged() == 29

    store.database.rows("PRAGMA max_page_count = 100000")
    store.keep_up()
    assert store.problem is None
    assert [each for _, each in Store(tmp_path).events_after(0, 100)] == events
    assert Store(tmp_path).count_unacknowledged() == 29


def test_a_newer_schema_is_refused(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer release"):
        Store(tmp_path)


def test_a_state_folder_serves_one_watch_at_a_time(tmp_path):
    with closing(lock_folder(tmp_path)), pytest.raises(InputError, match="another --state"):
        lock_folder(tmp_path)
    lock_folder(tmp_path).close()


@pytest.fixture
def released(tmp_path):
    """Release 0.1.0 watched simulated footage, was killed, and left this. Gives its alerts."""
    zipfile.ZipFile(Path(__file__).with_name("site-0.1.0.zip")).extractall(tmp_path)
    (tmp_path / "site-state").rename(tmp_path / "state")
    return json.loads((tmp_path / "alerts.json").read_text())


def test_what_the_first_release_stored_is_served_whole(released, supervisor_of, tmp_path):
    assert read_site(tmp_path / "site.toml").camera[0].heading == 10
    camera = {"name": "North fence", "source": "/dev/video99"}
    supervisor = supervisor_of(camera, running=False)
    web, store = supervisor.web, supervisor.store
    served = web.get("api/alerts").json()
    assert [{key: x[key] for key in released[0]} for x in served] == released
    sent = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert supervisor.events() == sent
    assert [(x.id, x.mark, bool(x.ended)) for x in store.incidents.search(Search(), 9)] == [
        (x["id"], mark, bool(x["end"]))
        for x, mark in zip(released, (None, None, "nothing", "drone"), strict=True)
    ]
    assert store.incidents.count(Search(camera="north-fence", waiting=True)) == 1
    assert store.open_alerts() == sent[-1:]
    assert len(web.get("api/cameras").json()[0]["drawn_zones"]) == 1
    assert web.get(f"api/alerts/{released[-1]['id']}/clip.mp4").content[4:8] == b"ftyp"


def test_what_the_second_release_stored_is_served_whole(tmp_path):
    """It was given scripted tracks, and was killed with a drone in view."""
    zipfile.ZipFile(Path(__file__).with_name("site-0.2.0.zip")).extractall(tmp_path)
    then, store = json.loads((tmp_path / "served.json").read_text()), Store(tmp_path)
    assert [event for _, event in store.events_after(0, 1000)] == then["events"]
    for old, incident in zip(
        then["incidents"], store.incidents.search(Search(), 9)[::-1], strict=True
    ):
        served = json.loads(json.dumps(Descriptions(store).whole(incident)))
        if old["ended"]:  # That release gave the time of closing, 10 s after the last sight.
            old["ended"] = max(alert["end"]["time"] for alert in old["alerts"])
        assert {key: served[key] for key in old} == old
    assert {x["silenced"] for x in then["incidents"]} == {
        None,
        "swarm",
        "authorised",
        "known_aircraft",
    }


def test_reading_an_old_state_folder_leaves_it_as_it_is(released, tmp_path):
    before = (tmp_path / "state" / FILE_NAME).read_bytes()
    assert export_examples(tmp_path / "state", tmp_path / "out") == {"thermal": 2}
    assert (tmp_path / "state" / FILE_NAME).read_bytes() == before


def test_examples_carry_the_class_of_the_mark(released, tmp_path):
    Store(tmp_path / "state").judge(released[1]["id"], "bird")
    export_examples(tmp_path / "state", tmp_path / "out")
    classes = {
        table.stem.split("-")[-1]: {x.split(",")[-1] for x in table.read_text().split()[1:]}
        for table in tmp_path.glob("out/thermal/*.csv")
    }
    assert classes == {"drone": {"drone"}, "not_drone": set(), "bird": {"bird"}}


def test_an_outside_reader_or_writer_holds_nothing_up(store, event, tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as outside:
        outside.execute("BEGIN")
        outside.execute("SELECT * FROM events").fetchall()
        store.append(event())
        assert store.problem is None
        outside.executescript("BEGIN EXCLUSIVE")
        store.append(event())
        store.remember("place", 2)
        assert "locked" in store.problem
        assert (store.count_unacknowledged(), store.recall("place")) == (2, 2)
    assert store.database.rows("PRAGMA busy_timeout") == [(0,)]
    store.keep_up()
    assert Store(tmp_path, read_only=True).last_number == 2


def test_an_incident_follows_its_alerts(store, event):
    north = event(incident="one", certainty="possible")
    east = event(camera_id="east", incident="one", certainty="possible")

    def after(news):
        store.append(news)
        (incident,) = store.incidents.search(Search(), 9)
        return incident.label, incident.certainty, bool(incident.ended), incident.is_waiting

    def update(alert, label, certainty):
        return event("alert_update", alert=alert["id"], label=label, certainty=certainty)

    assert after(north) == ("drone", "possible", False, True)
    assert after(update(north, "bird", None)) == ("bird", None, False, False)
    assert after(east) == ("drone", "possible", False, True)
    assert after(update(east, "drone", "identified")) == ("drone", "identified", False, True)
    assert after(event("track_end", alert=east["id"]))[2] is False
    assert after(event("track_end", alert=north["id"]))[2] is True
    assert store.incidents.count(Search(camera="east")) == store.count_unacknowledged() == 1
    store.mark("one", "drone", "ann")
    assert [x.mark for x in store.marked_alerts()] == ["drone", "drone"]
    assert [(x.user, x.action) for x in store.audit_of(["one"])] == [
        ("ann", "acknowledged"),
        ("ann", "marked"),
    ]


def test_merged_incidents_keep_their_alerts_and_what_people_did(store, event):
    first, second, lone = event(incident="one"), event(incident="two"), event()
    for alert in (first, second, lone):
        store.append(alert)
    store.hold("two", True)
    store.acknowledge("two", "ann")
    told = {"label": "drone", "certainty": "possible", "cameras": ["North"]}
    store.append(event("incident_end", incident="two", merged_into="one", **told))
    store.append(event("incident_update", incident="one", alerts=[lone["id"]], **told))
    (incident,) = store.incidents.search(Search(), 9)
    assert (incident.id, incident.held, incident.acknowledged_by) == ("one", True, "ann")
    assert incident.ended is None and store.incidents.get("two") == incident
    assert [x.event for x in store.alerts_of("one")] == [first, second, lone]


def test_worths_come_in_the_order_of_storing_whatever_the_clock_says(store, event):
    alerts = [event(when=1.8e9 - n, certainty="identified") for n in range(3)]
    for alert in alerts:
        store.append(alert)
    store.append(event("alert_update", alert=alerts[0]["id"], label="bird", certainty=None))
    store.judge(alerts[1]["id"], "ground")
    store.hold(alerts[2]["id"], True)
    assert store.alert_values() == [
        (alerts[0]["id"], None, None, False),
        (alerts[1]["id"], "identified", "ground", False),
        (alerts[2]["id"], "identified", None, True),
    ]


def test_uptime_has_a_gap_wherever_the_heartbeat_had_one(store, tmp_path, monkeypatch):
    for beating, moments in ((store, (0, 5, 20, 500, 520, 100)), (Store(tmp_path), (110,))):
        for moment in moments:
            monkeypatch.setattr(time, "time", lambda now=moment: now)
            beating.heartbeat()
    spans = [(x.start, x.end) for x in store.uptime()]
    assert spans == [(0, 20), (500, 520), (100, 100), (110, 110)]


def test_controls_outlast_a_restart_and_a_snooze_ends(store, tmp_path):
    controls = Controls(store)
    controls.disarm("north")
    controls.arm("east")
    controls.snooze("west", 1e9)
    now = time.time()
    flight = controls.authorise(FlightPlan(name="Survey", start=now + 60, end=now + 120))
    again = Controls(Store(tmp_path))
    assert not again.is_armed("north", now) and again.is_armed("east", now, scheduled=False)
    snoozed = [again.is_snoozed("west", now + later) for later in (-3600, 1, 24 * 3600 + 1)]
    assert snoozed == [False, True, False]
    assert [again.flights(now + later) for later in (0, 90, 200)] == [[flight], [flight], []]


def test_what_a_snoozed_camera_sees_waits_for_the_snooze_to_end(store, event):
    controls = Controls(store)
    controls.snooze("north", 600)
    store.append(event("incident_start", incident="one", certainty="possible", cameras=["North"]))
    store.append(event(incident="one"))
    store.append(event(incident="two"))
    assert store.count_unacknowledged() == 0
    store.append(event(incident="two", camera_id="east"))
    assert store.count_unacknowledged() == 1
    controls.snooze("north", 0)
    assert store.count_unacknowledged() == 2


def test_an_incident_without_alerts_does_not_stay_open_after_a_crash(store, event, tmp_path):
    store.append(event("incident_start", incident="one", certainty="possible", cameras=["North"]))
    assert store.incidents.count(Search(open=True)) == 1
    assert Store(tmp_path).incidents.count(Search(open=True)) == 0


def test_a_flight_that_leaves_its_authorised_area_stays_under_a_snooze(store, event):
    Controls(store).snooze("north", 600)
    for flight, silenced in (("Survey", "authorised"), (None, "snoozed")):
        told = event("incident_update", incident="one", certainty="possible", flight=flight, gaps=0)
        store.append(told)
        assert store.incidents.get("one").silenced == told["silenced"] == silenced
