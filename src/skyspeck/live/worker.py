"""The threads of a running site, which outlast their own faults and show when they hang."""

import logging
import threading
import time

from skyspeck.core.errors import InputError, LoginError
from skyspeck.live.backoff import LONGEST_PAUSE_S, Backoff

log = logging.getLogger(__name__)


class Worker(threading.Thread):
    """Calls `step` again and again. After a failure it pauses, and then goes on."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.fault: str | None = None
        """Why the latest step failed."""
        self.unanswered_s = 0.0
        """The supervisor counts this up, and every sign of life resets it."""
        self.is_login_refused = False
        """Whether it is in the long pause that follows a refused login."""
        self.is_finished = False
        self._stopping = threading.Event()

    @property
    def has_died(self) -> bool:
        return bool(self.ident) and not self.is_alive() and not self.is_finished

    def step(self) -> None:
        raise NotImplementedError

    def answer(self) -> None:
        """A step that may take long calls this as it goes."""
        self.unanswered_s = 0.0

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        backoff = Backoff()
        while self._has_work():
            started = time.monotonic()
            try:
                self.step()
            except Exception as error:  # Whatever it is, the site must not lose this thread.
                if time.monotonic() - started > LONGEST_PAUSE_S:
                    backoff = Backoff()
                self.answer()
                self.is_login_refused = isinstance(error, LoginError)
                self._recover(*backoff.after(error))
                self.is_login_refused = False
            else:
                self._report(None)
                backoff = Backoff()
            self.answer()
        self.is_finished = True

    def _has_work(self) -> bool:
        return not self._stopping.is_set()

    def _recover(self, error: Exception, pause_s: float) -> None:
        self._report(cause_of(error))
        self._pause(pause_s)

    def _pause(self, seconds: float) -> None:
        """Waits while giving signs of life, so that a long pause is not taken for a hang."""
        end = time.monotonic() + seconds
        while (left_s := end - time.monotonic()) > 0 and not self._stopping.wait(min(left_s, 1)):
            self.answer()

    def _report(self, fault: str | None) -> None:
        if fault and fault != self.fault:
            log.warning("%s: %s; trying again", self.name, fault)
        elif self.fault and not fault:
            log.info("%s: works again", self.name)
        self.fault = fault


def cause_of(error: Exception) -> str:
    """An error of the system or of FFmpeg is given without its address, which may hold a secret."""
    return getattr(error, "strerror", None) or str(error) or repr(error)


def described(error: Exception) -> str:
    """A fault in the program is named by its class, so that it can be reported."""
    is_for_users = isinstance(error, InputError)
    return str(error) if is_for_users else f"{type(error).__name__}: {cause_of(error)}"
