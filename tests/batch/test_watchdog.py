import itertools
import threading

from skyspeck.batch import worker as watchdog


def test_slow_progress_is_no_stall(tmp_path, monkeypatch):
    ends, looks, seen_enough = [], itertools.count(), threading.Event()
    monkeypatch.setattr(watchdog, "STALL_LIMIT_S", 2)
    monkeypatch.setattr(watchdog.os, "_exit", ends.append)

    def at_every_other_look():
        if (look := next(looks)) == 4:
            seen_enough.set()
        return look // 2

    with watchdog.watched(at_every_other_look, tmp_path / "stalled"):
        seen_enough.wait()
    assert not ends and not any(tmp_path.iterdir())
