"""A site whose store is damaged, or has no room, goes on watching."""

import random
import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest
from live_rig import wait_for

from skyspeck.live.storage.database import FILE_NAME, add_to_audit
from skyspeck.live.storage.salvage import PAGE_BYTES
from skyspeck.live.storage.store import Store

LOG, ALERTS = f"{FILE_NAME}-wal", 24


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def earlier(store, event, tmp_path, state):
    """Leaves a state folder as a killed `watch` does, and gives the ids of its alerts."""
    alerts = [event(certainty="possible") for _ in range(ALERTS)]
    for alert in alerts:
        with store.database.changing():
            store.append(alert)
            store.append(event("track_end", alert=alert["id"]))
    store.mark(alerts[0]["id"], "drone")
    state.mkdir()
    for name in (FILE_NAME, LOG):
        shutil.copy(tmp_path / name, state)
    return [alert["id"] for alert in alerts]


def back_up(state):
    """The last program to close the file moves the log into it, and deletes the log."""
    with closing(sqlite3.connect(state / FILE_NAME)) as file:
        file.execute("SELECT * FROM events").fetchall()
    assert not (state / LOG).exists()


def spoil(path, start, length):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(random.Random(start).randbytes(length))


def page_of(state, name):
    with closing(sqlite3.connect(state / FILE_NAME)) as file:
        query = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        return (file.execute(query, [name]).fetchone()[0] - 1) * PAGE_BYTES


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def listed(supervisor):
    alerts = supervisor.web.get("api/alerts?limit=1000").raise_for_status().json()
    supervisor.web.get("api/incidents?limit=1000").raise_for_status()
    return {alert["id"]: alert["mark"] for alert in alerts}


@pytest.mark.parametrize(
    ("harm", "most_lost", "keeps_marks"),
    [
        ("log header", 0, True),
        ("log frame", 0, True),
        ("file header", 0, True),
        ("first page", 0, False),
        ("alerts", 0, False),
        ("incidents", 0, True),
        ("a page of events", 5, True),
        ("a record", 1, True),
        ("cut short", ALERTS // 2, True),
        ("all", ALERTS, False),
    ],
)
def test_a_damaged_store_is_kept_salvaged_and_told_of(
    earlier, state, supervisor_of, spot_clip, harm, most_lost, keeps_marks
):
    path = state / (LOG if harm.startswith("log") else FILE_NAME)
    if path.name == FILE_NAME:
        back_up(state)
    size, record = path.stat().st_size, path.read_bytes().find(f'"{earlier[12]}"'.encode())
    if harm == "cut short":
        path.write_bytes(path.read_bytes()[: -PAGE_BYTES - 99])
    elif harm in ("alerts", "incidents"):
        spoil(path, page_of(state, harm), PAGE_BYTES)
    else:
        place = {
            "log header": (0, 32),
            "log frame": (PAGE_BYTES // 2, 8),
            "file header": (0, 100),
            "first page": (0, PAGE_BYTES),
            "a page of events": (record - record % PAGE_BYTES, PAGE_BYTES),
            "a record": (record, 8),
            "all": (0, size),
        }
        spoil(path, *place[harm])
    damaged = path.read_bytes()

    supervisor = supervisor_of({"source": spot_clip(shown=range(2, 20), length=25)})
    marks = wait_for(lambda: (x := listed(supervisor)).keys() - earlier and x)
    assert len(earlier - marks.keys()) <= most_lost
    assert (marks.get(earlier[0]) == "drone") >= keeps_marks
    (kept,) = state.glob(f"damaged-*/{path.name}")
    assert kept.read_bytes() == damaged
    assert [x for x in supervisor.problems() if kept.parent.name in x]
    assert marks.keys() <= {x.event["id"] for x in Store(state, read_only=True).alerts(99)}
    shutil.rmtree(kept.parent)
    assert not supervisor.problems()


def test_a_kill_or_a_torn_last_write_is_no_damage(earlier, state):
    spoil(state / LOG, (state / LOG).stat().st_size - PAGE_BYTES - 99, 8)
    store = Store(state)
    assert (len(store.alerts(99)), store.database.damage) == (ALERTS, None)


def test_damage_that_comes_while_it_runs_takes_no_camera_offline(
    earlier, state, supervisor_of, spot_clip
):
    back_up(state)
    start = page_of(state, "alerts")
    supervisor = supervisor_of({"source": spot_clip(), "loop": True}, running=False)
    spoil(state / FILE_NAME, start, PAGE_BYTES)
    supervisor.store.database.rows("PRAGMA shrink_memory")
    supervisor.start()
    marks = wait_for(lambda: (x := listed(supervisor)).keys() - earlier and x)
    assert marks.keys() > set(earlier) and not supervisor.events("camera_offline")
    assert "The store was damaged" in str(supervisor.problems())
    supervisor.stop()


def test_a_command_reads_a_damaged_store_and_leaves_it_alone(earlier, state, skyspeck_command):
    back_up(state)
    spoil(state / FILE_NAME, page_of(state, "incidents"), PAGE_BYTES)
    outcome = skyspeck_command("evidence", state, earlier[0], "--out", state / "out.zip")
    assert (outcome.status, "is damaged" in outcome.stderr) == (0, True)
    assert not list(state.glob("damaged-*"))


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_store_opens_on_a_full_disk_after_a_backup(earlier, state, event, is_damaged):
    back_up(state)
    spoil(state / FILE_NAME, 0, 16 * is_damaged)
    with full_disk():
        store = Store(state)
        store.append(alert := event())
        store.keep_up()
        problem, count = store.problem, len(store.alerts(99))
    assert "not stored" in problem and count == ALERTS + 1
    store.keep_up()
    assert (store.problem, bool(store.database.damage)) == (None, is_damaged)
    stored = Store(state, read_only=True).alerts(99)
    assert [x.event["id"] for x in reversed(stored)] == [*earlier, alert["id"]]


def test_an_entry_that_waited_in_memory_overwrites_no_export_in_the_audit_log(store, tmp_path):
    with store.database.changing():
        store.record("Ann", "armed")
        add_to_audit(tmp_path, "2027-01-31T22:00:00Z", "root", "exported evidence", None, None)
    assert [x.action for x in store.audit(9)] == ["armed", "exported evidence"]
