"""Runs `skyspeck` so that a soak can fill its disk and set its clock, and leave the machine's be.

While the working folder has a file `disk-full`, the kernel refuses every write to a file and the
disk is said to have no room. A file `clock` holds the seconds that are added to the wall clock.
A file `settle` asks it to give back its spare memory, and is deleted when it has.
Its workers give theirs back every 20 s, or ten minutes' garbage could hide a leak or pass for one.
"""

import resource
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from skyspeck.cli import main
from skyspeck.live.cameras import pool
from skyspeck.live.memory import give_back

DISK_FULL, CLOCK, SETTLE = "disk-full", "clock", "settle"
TIDY_WORKER = """
from skyspeck.live import memory
from skyspeck.live.cameras.worker.__main__ import main
memory.GIVE_BACK_EVERY_S = 20
main()
"""


class Faults(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.is_full, self.clock_error_s = False, 0.0
        true_time, true_usage = time.time, shutil.disk_usage
        time.time = lambda: true_time() + self.clock_error_s
        shutil.disk_usage = lambda x: (
            true_usage(x)._replace(free=0) if self.is_full else true_usage(x)
        )

    def run(self) -> None:
        usual, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        while True:
            self.is_full = Path(DISK_FULL).exists()
            resource.setrlimit(resource.RLIMIT_FSIZE, (0 if self.is_full else usual, most))
            with suppress(OSError, ValueError):
                self.clock_error_s = float(Path(CLOCK).read_text())
            if Path(SETTLE).exists():
                give_back()
                Path(SETTLE).unlink()
            time.sleep(0.25)


if __name__ == "__main__":
    pool.WORKER_PROGRAM = "-c", TIDY_WORKER
    Faults().start()
    main()
