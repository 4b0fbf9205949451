import sqlite3
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
from live_rig import wait_for

from skyspeck.live.config.site import ClipsConfig
from skyspeck.live.reports.period import Period
from skyspeck.live.reports.site import SiteFacts
from skyspeck.live.storage import alert_folder
from skyspeck.live.storage.alert_folder import AlertFolder
from skyspeck.live.storage.archive import Archive
from skyspeck.live.storage.retention import delete_some
from skyspeck.live.storage.store import Store

DAY = 24 * 3600


@pytest.fixture
def alert(store, event, tmp_path):
    """Stores an alert with a clip of 1,000 bytes, and gives its id."""

    def make(when=1.8e9, certainty="identified", **more):
        store.append(made := event(when=when, certainty=certainty, **more))
        folder = AlertFolder.of(tmp_path, made["id"])
        folder.path.mkdir(parents=True)
        folder.clip.write_bytes(bytes(1000))
        return made["id"]

    return make


@pytest.fixture
def archive_of(store, tmp_path):
    with ExitStack() as running:

        def start(incident_days=None, **settings):
            archive = Archive(tmp_path, ClipsConfig(**settings), store, incident_days)
            archive.start()
            running.callback(archive.join)
            running.callback(archive.stop)
            return archive

        yield start


@pytest.fixture
def kept(archive_of, tmp_path):
    """What is left under a quota of so many clips."""

    def tidy(clips=100, **settings):
        archive = archive_of(quota_gb=(clips + 0.5) * 1e-6, **settings)
        wait_for(lambda: archive.used_bytes)
        return {path.name for path in (tmp_path / "alerts").iterdir()}

    return tidy


def test_the_quota_spares_what_is_marked_held_or_not_ours(alert, store, kept, tmp_path):
    marked, held, *others = (alert(1.8e9 + 60 * n) for n in range(6))
    (tmp_path / "alerts/my notes").mkdir()
    store.judge(marked, "drone")
    store.hold(held, True)
    assert kept(4) == {marked, held, *others[2:], "my notes"}


def test_a_marked_drone_stays_when_fusion_moves_it_to_another_incident(alert, store, event, kept):
    marked, other, *later = (alert(1.8e9 + 60 * n) for n in range(5))
    store.append(event("incident_start", incident=marked, alerts=[marked]))
    store.mark(marked, "drone")
    store.append(event("incident_update", incident=other, alerts=[marked, other]))
    assert kept(3) == {marked, *later[1:]}


def test_marked_birds_give_way_to_drones_but_not_to_withdrawn_alerts(alert, store, event, kept):
    drone, *birds, withdrawn, newest = (alert(1.8e9 + 60 * n, "possible") for n in range(6))
    store.append(event("alert_update", alert=withdrawn, label="bird", certainty=None))
    for bird in birds:
        store.mark(bird, "bird")
    store.append(event("alert_update", alert=birds[0], certainty="identified"))
    assert kept(5) == {drone, *birds, newest}
    assert kept(3) == {drone, birds[0], newest}


def test_a_clock_that_steps_back_does_not_make_the_newest_clips_the_oldest(alert, kept):
    names = [alert(when) for when in (1.8e9, 1.8e9 + 60, 1e9, 1e9 + 60)]
    assert kept(3) == set(names[1:])


def test_the_least_valuable_go_first_but_the_newest_stays(alert, store, event, kept):
    identified, possible, other, withdrawn, newest = (
        alert(1.8e9 + 60 * n, "possible" if n else "identified") for n in range(5)
    )
    for name in (withdrawn, newest):
        store.append(event("alert_update", alert=name, label="bird", certainty=None))
    assert kept(4) == {identified, possible, other, newest}
    assert kept(2) == {identified, newest}


def test_every_view_of_an_identified_drone_outlasts_possible_ones(alert, kept):
    first = alert(1.8e9)
    views = {alert(1.8e9 + n, "possible", incident=first) for n in (1, 2)}
    *_, newest = (alert(1.8e9 + 60 * n, "possible") for n in range(1, 5))
    assert kept(4) == {first, *views, newest}


@pytest.mark.parametrize("certainty", ["possible", "identified"])
def test_a_burst_of_alerts_does_not_push_out_earlier_evidence(alert, kept, certainty):
    evidence = {alert(1.8e9 + 600 * n, certainty) for n in range(4)}
    burst = [alert(1.8e9 + DAY + n, certainty) for n in range(30)]
    assert kept(10) == evidence | set(burst[-6:])


def ran(store, *spans):
    """`watch` has run from so many days ago to so many."""
    for number, days in enumerate(spans, 1):
        store.database.put("uptime", (number, *(time.time() - x * DAY for x in days), 0))


def test_age_deletes_only_when_asked_and_spares_what_is_held(alert, store, kept):
    ran(store, (40, 12), (10, 0))
    old, marked, held, new = (alert(time.time() - days * DAY) for days in (31, 31, 31, 29))
    store.judge(marked, "drone")
    store.hold(held, True)
    assert kept() == {old, marked, held, new}
    assert kept(keep_days=30) == {held, new}


def test_a_long_stop_delays_deleting_by_its_length(alert, store, kept):
    ran(store, (100, 50), (10, 0))
    _, spared = (alert(time.time() - days * DAY) for days in (71, 69))
    assert kept(keep_days=30) == {spared}


def test_old_incidents_go_with_all_their_events_unless_held(alert, store, event, kept, tmp_path):
    def incident(began, ended, **more):
        alert_id = alert(time.time() - began * DAY, **more)
        store.append(event("track_end", alert=alert_id, when=time.time() - ended * DAY))
        return alert_id

    ran(store, (60, 0))
    store.append(online := event("camera_online", when=time.time() - 50 * DAY))
    held, ended_lately, in_view = incident(40, 40), incident(31, 29), alert(time.time() - 31 * DAY)
    store.hold(held, True)
    before = store.events_after(0, 1000)
    heir, merged, *_ = (incident(31, 31, camera="Overlooked") for _ in range(25))
    store.append(event("incident_end", incident=merged, merged_into=heir, camera="Overlooked"))
    store.mark(heir, "drone")
    numbers = store.last_number, store.alarms.last

    assert kept(incident_days=30) == {held, ended_lately, in_view}
    assert store.events_after(0, 1000) == before and before[0].event == online
    for table in "alerts", "incidents":
        assert len(store.database.rows(f"SELECT id FROM {table}")) == 3
    store.keep_up()
    assert b"Overlooked" not in (tmp_path / "events.sqlite").read_bytes()
    again = Store(tmp_path, read_only=True)
    assert (again.last_number, again.alarms.last) == numbers
    Period(again, SiteFacts(), time.time() - 35 * DAY, time.time()).write_html(tmp_path / "a.html")
    assert "were deleted for their age" in (tmp_path / "a.html").read_text("utf-8")


def test_deleting_waits_while_another_program_locks_the_store(alert, store, event, tmp_path):
    store.append(event("track_end", alert=(old := alert())))
    with closing(sqlite3.connect(tmp_path / "events.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert not delete_some(store, 1.9e9) and store.alert(old) and store.problem
    store.keep_up()
    assert delete_some(store, 1.9e9) and not store.alert(old)


@pytest.mark.parametrize("restarts", [0, 2])
def test_a_clock_that_is_a_year_ahead_deletes_nothing(
    supervisor_of, spot_clip, monkeypatch, restarts
):
    camera = {"source": spot_clip(shown=range(2, 9), length=12)}
    clips = "clips.keep_days = 30\nincidents.keep_days = 30"
    supervisor = supervisor_of(camera, more=clips)
    supervisor.check()
    alert_id = wait_for(lambda: supervisor.events("track_end"))[0]["alert"]
    supervisor.store.mark(alert_id, "drone")
    wait_for(lambda: supervisor.archive.used_bytes)
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + 365 * DAY)
    for _ in range(restarts):
        supervisor.stop()
        supervisor = supervisor_of({"source": "/dev/video99"}, more=clips)
        supervisor.check()
    archive = supervisor.archive
    archive.used_bytes = -1
    archive.take_over(alert_id)
    wait_for(lambda: archive.used_bytes >= 0)
    assert archive.folder(alert_id).clip.exists() and supervisor.store.alert(alert_id)


def test_a_recording_outlasts_a_conversion_that_fails(
    alert, archive_of, write_video, monkeypatch, tmp_path
):
    folder = AlertFolder.of(tmp_path, alert())
    folder.clip.unlink()
    pictures = np.zeros((5, 64, 80), np.uint8)
    recording = write_video(folder.original(".nut"), pictures, "mjpeg", "yuvj420p").read_bytes()

    def no_room(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as full_disk:
        full_disk.setattr(alert_folder.VideoFile, "write", no_room)
        archive = archive_of()
        wait_for(lambda: archive.used_bytes)
    assert [(x.name, x.read_bytes()) for x in folder.path.iterdir()] == [
        ("unconverted.nut", recording)
    ]
    archive_of()
    wait_for(lambda: list(folder.path.iterdir()) == [folder.clip])


def test_the_archive_outlasts_a_locked_database(alert, store, archive_of, monkeypatch):
    def locked(*_):
        raise sqlite3.OperationalError("database is locked")

    alert()
    with monkeypatch.context() as lock:
        lock.setattr(store, "alert_values", locked)
        archive = archive_of()
        assert wait_for(lambda: archive.fault) == "database is locked"
    wait_for(lambda: archive.used_bytes and not archive.fault)
