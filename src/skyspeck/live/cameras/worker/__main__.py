"""A worker process. Its orders come on standard input, and it ends when that does."""

import ctypes
import faulthandler
import gc
import logging
import os
import signal
import sys
import threading
import time

PR_SET_PDEATHSIG = 1


def main() -> None:
    # The site ends its workers once their clips are closed, whoever else gets its signals.
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    if sys.platform == "linux":  # Even a worker that hangs must end with the site.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    faulthandler.enable()
    gc.set_threshold(50_000)
    news = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not pass for a message.

    from skyspeck.live.cameras.worker.server import Server
    from skyspeck.live.memory import GIVE_BACK_EVERY_S, give_back

    def keep_memory_low() -> None:
        while True:
            time.sleep(GIVE_BACK_EVERY_S)
            give_back()

    server, log = Server(news), logging.getLogger("skyspeck")
    log.addHandler(server)
    log.setLevel(logging.INFO)
    threading.Thread(target=keep_memory_low, daemon=True).start()
    server.serve(sys.stdin.buffer)
    # Threads may be waiting inside FFmpeg or a kernel, where Python's own exit would crash them.
    os._exit(0)


if __name__ == "__main__":
    main()
