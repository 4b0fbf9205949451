"""How a recipe tells its caller how far it has come."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

OnProgress: TypeAlias = Callable[[str, float], None]
"""Takes the name of a stage, and the share of it that is done."""

Item = TypeVar("Item")


def unwatched(stage: str, share: float) -> None:
    """Ignores the progress."""


def reported(items: Sequence[Item], stage: str, on_progress: OnProgress) -> Iterator[Item]:
    for done, item in enumerate(items):
        on_progress(stage, done / len(items))
        yield item
