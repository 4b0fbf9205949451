"""How long the console's pages take with 200,000 events in the store.

The events are simulated: 100,000 alerts and their ends, over a year, each an incident of its own.
They are stored as release 0.1.0 did, so the migration is timed too. Server and client share this
process. Processor time is the figure to go by on a busy machine.
"""

import json
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx

from skyspeck.live.config.site_file import site_of_one_camera
from skyspeck.live.console.server import Console
from skyspeck.live.storage.database import FILE_NAME, MIGRATIONS
from skyspeck.live.supervisor import Supervisor
from skyspeck.outputs.publishers.events import new_event, utc_text

ALERTS, CAMERAS, ROUNDS = 100_000, 16, 5
START, YEAR_S = 1.8e9, 365 * 86400
TARGET_MS = 100
NIGHT = f"since={utc_text(START + YEAR_S / 2)}&until={utc_text(START + YEAR_S / 2 + 14 * 3600)}"
MONTH = f"since={utc_text(START)}&until={utc_text(START + 30 * 86400)}"
PAGES = {
    "the status, just after a change": "status",
    "the newest 50": "incidents",
    "the very first 50": "incidents?after=0",
    "one night": f"incidents?{NIGHT}",
    "one camera, not acknowledged": "incidents?camera=mast-3&acknowledged=false",
    "a filter that finds nothing": "incidents?camera=mast-3&mark=bird",
    "the count of a filter": "incidents/count?camera=mast-3&certainty=possible",
    "the timeline of a night": f"incidents/timeline?{NIGHT}&step=600",
    "the timeline of a month": f"incidents/timeline?{MONTH}&step=43200",
    "the newest 50 alerts": "alerts",
}


def write_events(state: Path) -> None:
    with closing(sqlite3.connect(state / FILE_NAME)) as database, database:
        database.executescript(f"{MIGRATIONS[0]} PRAGMA user_version = 1")
        for n in range(ALERTS):
            when, mast = START + YEAR_S * n / ALERTS, n % CAMERAS
            alert = new_event("alert", f"Mast {mast}", f"mast-{mast}", when)
            alert |= {"track": n, "label": "drone", "score": 0.9, "sensor": "thermal"}
            alert |= {"box": {"x": 9, "y": 9, "w": 4, "h": 4}, "picture_wh": (640, 512)}
            alert |= {"azimuth": n % 360, "elevation": 9}
            end = alert | new_event("track_end", alert["camera"], alert["camera_id"], when + 9)
            end |= {"alert": alert["id"], "duration": 9, "reason": "lost from view"}
            rows = [(event["event"], alert["id"], json.dumps(event)) for event in (alert, end)]
            database.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?)", rows)
            if n % 7:
                database.execute(
                    "INSERT INTO reviews VALUES (?, ?, NULL)", (alert["id"], end["time"])
                )


def main() -> None:
    with tempfile.TemporaryDirectory() as state:
        write_events(Path(state))
        site = site_of_one_camera("/dev/video99", "thermal")
        site = site.model_copy(update={"console": site.console.model_copy(update={"port": 0})})
        began = time.process_time()
        supervisor = Supervisor(site, Path(state))
        print(f"Migration and start: {time.process_time() - began:.1f} s of processor time")
        (console := Console(supervisor)).start()
        print(f"{'page':34}{'processor ms':>14}{'wall ms':>10}")
        with httpx.Client(base_url=f"{console.url}api/", timeout=60, trust_env=False) as web:
            for name, path in PAGES.items():
                spent = []
                for _ in range(ROUNDS):
                    supervisor.store.note_change()
                    processor, wall = time.process_time(), time.perf_counter()
                    web.get(path).raise_for_status()
                    spent.append((time.process_time() - processor, time.perf_counter() - wall))
                processor_ms, wall_ms = (
                    1000 * statistics.median(x) for x in zip(*spent, strict=True)
                )
                over = f"  over {TARGET_MS} ms" if processor_ms > TARGET_MS else ""
                print(f"{name:34}{processor_ms:14.0f}{wall_ms:10.0f}{over}")
        console.stop()


if __name__ == "__main__":
    main()
