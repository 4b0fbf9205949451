"""How long to wait before trying again."""

from collections.abc import Iterator

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 10.0


def pauses() -> Iterator[float]:
    pause = FIRST_PAUSE_S
    while True:
        yield pause
        pause = min(2 * pause, LONGEST_PAUSE_S)
