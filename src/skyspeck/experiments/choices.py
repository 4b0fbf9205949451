"""The experiments by name. The command line reads this without loading anything heavy."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, TypeVar

from skyspeck.core.errors import InputError

ThermalExperiment: TypeAlias = Literal["parts", "gumbel", "windows", "peaks", "cost", "transfer"]
VisibleExperiment: TypeAlias = Literal[
    "modules", "losses", "seeds", "groups", "range", "transfer", "speed"
]
Name = TypeVar("Name", bound=str)


def chosen(every: Sequence[Name], only: Sequence[str], has_transfer: bool) -> list[Name]:
    """The experiments to run, in the paper's order. By default, all for which there is data."""
    if unknown := set(only) - set(every):
        raise InputError(f"no experiment is named {min(unknown)!r}; there are {', '.join(every)}")
    if "transfer" in only and not has_transfer:
        raise InputError("the transfer experiment needs a second data set: name it with --transfer")
    wanted = only or [name for name in every if name != "transfer" or has_transfer]
    return [name for name in every if name in wanted]
