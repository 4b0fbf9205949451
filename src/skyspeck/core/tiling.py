"""How a large picture is cut into tiles that overlap."""

import math
from itertools import pairwise
from typing import NamedTuple


class Span(NamedTuple):
    """A tile's extent along one side."""

    seen: slice
    own: tuple[int, int]
    """The tile without its margins. Together, these parts cover the side exactly once."""


def spans(length: int, longest: int, margin: int, first: int = 0) -> list[Span]:
    """The fewest equal tiles such that any target up to two margins long lies whole in one."""
    inner = length - 2 * margin
    count, last = max(1, math.ceil(inner / (longest - 2 * margin))), first + length
    seams = [first + margin + inner * number // count for number in range(1, count)]
    return [
        Span(slice(max(start - margin, first), min(end + margin, last)), (start, end))
        for start, end in pairwise([first, *seams, last])
    ]
