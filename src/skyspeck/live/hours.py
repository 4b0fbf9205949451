"""The hours in which a camera raises alerts."""

import re
from dataclasses import dataclass
from datetime import datetime

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MINUTES_A_DAY = 24 * 60
_DAY = rf"(?:{'|'.join(DAYS)})[a-z]*"
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d|24:00"
SPAN = re.compile(
    rf"(?P<days>{_DAY}(?:[-,]{_DAY})*)? ?(?:(?P<start>{_TIME})-(?P<end>{_TIME}))?", re.ASCII
)


@dataclass(frozen=True, slots=True)
class Hours:
    """A span that starts on each of its days, and may run on past midnight."""

    days: frozenset[int]
    start_minute: int
    minutes: int

    @classmethod
    def parse(cls, text: object) -> "Hours":
        tidy = re.sub(r" ?([-,]) ?", r"\1", " ".join(str(text).lower().replace("–", "-").split()))
        if not tidy or not (parts := SPAN.fullmatch(tidy)):
            raise ValueError(f'expected hours such as "18:00-06:00" or "sat,sun", not {text!r}')
        start, end = _minute(parts["start"] or "0:00"), _minute(parts["end"] or "24:00")
        return cls(_days(parts["days"] or "mon-sun"), start, (end - start - 1) % MINUTES_A_DAY + 1)

    def include(self, moment: datetime) -> bool:
        days_ago, minutes_in = divmod(
            moment.hour * 60 + moment.minute - self.start_minute, MINUTES_A_DAY
        )
        return minutes_in < self.minutes and (moment.weekday() + days_ago) % 7 in self.days


def _minute(text: str) -> int:
    hour, minute = text.split(":")
    return int(hour) * 60 + int(minute)


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for run in text.split(","):
        ends = [DAYS.index(name[:3]) for name in run.split("-")]
        days.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    return frozenset(days)
