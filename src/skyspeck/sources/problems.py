"""What a reader does about input that it cannot read."""

from collections.abc import Callable
from typing import TypeAlias

from skyspeck.core.errors import InputError

OnProblem: TypeAlias = Callable[[InputError], None]
"""Told of each unreadable input. If it returns, reading goes on with the rest."""


def raise_problem(problem: InputError) -> None:
    raise problem
