"""`skyspeck data`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from skyspeck.cli.messages import counted, printable, stage_bar

EXAMPLES = 3


def data(
    path: Annotated[Path, typer.Argument(metavar="DATA", help="A data set, or one split of it.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one object, which lists every fault.")
    ] = False,
    near_copies: Annotated[
        bool, typer.Option(help="Look for pictures that two splits share.")
    ] = True,
) -> None:
    """Show what a labelled data set holds, and what is wrong with it."""
    from skyspeck.datasets.summary import summarise

    with stage_bar() as show:
        summary = summarise(path, find_copies=near_copies, on_progress=partial(show, "Reading"))
    print(json.dumps(summary, indent=2) if as_json else "\n".join(map(printable, _lines(summary))))
    if not summary["readable"]:
        raise typer.Exit(1)


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    yield f"{summary['path']}: {summary['layout'] or 'nothing could be read'}"
    for split, figures in summary["splits"].items():
        yield ""
        yield split + (" (scored by eval)" if split == summary["held_out"] else "")
        yield from _split_lines(figures)
    yield ""
    if not summary["faults"]:
        yield "No faulty labels."
    for kind, messages in summary["faults"].items():
        yield from _listing(kind.capitalize(), messages)
    if summary["near_copies"] == []:
        yield "No near copies found across splits."
    copies = defaultdict(list)
    for copy in summary["near_copies"] or []:
        title = f"Warning: {copy['split']} has near copies in {copy['like_split']}"
        copies[title].append(f"{copy['path']} is like {copy['like']}")
    for title, messages in copies.items():
        yield from _listing(title, messages)


def _split_lines(figures: dict[str, Any]) -> Iterator[str]:
    if figures["sequences"]:
        sequences = counted(figures["sequences"], "sequence")
        yield f"  footage      {sequences}, {counted(figures['frames'], 'frame')}"
    if figures["stills"]:
        yield f"  stills       {figures['stills']:,}"
    boxes = ", ".join(f"{count:,} {name}" for name, count in figures["boxes"].items())
    yield f"  boxes        {boxes or 'none'}"
    if sizes := figures["drone_sizes"]:
        yield "  drone sizes  {least:g}–{most:g} px, median {median:g}".format(**sizes)
        for band, count in sizes["counts"].items():
            if count:
                yield f"{band:>23} px {count:>8,}"


def _listing(title: str, messages: list[str]) -> Iterator[str]:
    yield f"{title}: {len(messages):,}"
    yield from (f"  {message}" for message in messages[:EXAMPLES])
    if len(messages) > EXAMPLES:
        yield f"  and {len(messages) - EXAMPLES:,} more"
