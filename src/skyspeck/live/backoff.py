"""How long to wait before trying again."""

from itertools import chain, repeat

from skyspeck.core.errors import LoginError

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 10.0
LOGIN_PAUSES_S = 180.0, 600.0, 1800.0
"""Many cameras lock an address out after five failures in half an hour. These allow three."""


class Backoff:
    """The pauses in one run of failures."""

    def __init__(self) -> None:
        self._pause_s = FIRST_PAUSE_S
        self._login_pauses = chain(LOGIN_PAUSES_S, repeat(LOGIN_PAUSES_S[-1]))

    def after(self, error: Exception) -> tuple[Exception, float]:
        """Returns the error as users should see it, and the seconds to wait."""
        if isinstance(error, LoginError):
            pause_s = next(self._login_pauses)
            why = (
                "Cameras lock out an address that keeps failing, so the next try is after "
                f"{pause_s / 60:.0f} minutes, or at a reload"
            )
            return LoginError(f"{error}. {why}"), pause_s
        pause_s, self._pause_s = self._pause_s, min(2 * self._pause_s, LONGEST_PAUSE_S)
        return error, pause_s
