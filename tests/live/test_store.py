import sqlite3
from contextlib import closing

import pytest

from skyspeck.core.errors import InputError
from skyspeck.live.storage.database import FILE_NAME, lock_folder
from skyspeck.live.storage.store import Store


def test_events_and_reviews_are_there_after_a_restart(store, event, tmp_path):
    first, second, third = event(), event(), event()
    end = event("track_end", alert=first["id"])
    for each in (event("camera_online"), first, second, end, third):
        store.append(each)
    store.judge(first["id"], "not_drone")
    store.acknowledge_through(3)

    again = Store(tmp_path)
    assert [(x.event, x.end, x.verdict, bool(x.acknowledged)) for x in again.alerts(10)] == [
        (third, None, None, False),
        (second, None, None, True),
        (first, end, "not_drone", True),
    ]
    assert [x.event for x in again.alerts(1, before=5)] == [second]
    assert again.open_alerts() == [second, third]
    assert again.count_unacknowledged() == 1


def test_the_reserve_takes_events_without_the_files_growing(store, event, tmp_path):
    store.keep_up()
    sizes = {path: path.stat().st_size for path in tmp_path.iterdir()}
    for _ in range(30):
        store.append(event())
    assert {path: path.stat().st_size for path in tmp_path.iterdir()} == sizes


def test_events_that_cannot_be_written_are_served_and_written_later(store, event, tmp_path):
    store._database.execute("PRAGMA max_page_count = 1")
    events = [event() for _ in range(30)]
    for each in events:
        store.append(each)
    assert "full" in store.problem
    assert [each for _, each in store.events_after(0, 100)] == events
    assert store.alerts(1)[0].event == events[-1]
    assert store.count_unacknowledged() == 30

    store._database.execute("PRAGMA max_page_count = 100000")
    store.keep_up()
    assert store.problem is None
    assert [each for _, each in Store(tmp_path).events_after(0, 100)] == events


def test_a_newer_schema_is_refused(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer release"):
        Store(tmp_path)


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / FILE_NAME).write_text("no database" * 100)
    with pytest.raises(InputError, match=FILE_NAME):
        Store(tmp_path)
    assert (tmp_path / FILE_NAME).read_text() == "no database" * 100


def test_a_state_folder_serves_one_watch_at_a_time(tmp_path):
    with closing(lock_folder(tmp_path)), pytest.raises(InputError, match="another --state"):
        lock_folder(tmp_path)
    lock_folder(tmp_path).close()
