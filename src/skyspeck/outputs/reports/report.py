"""One self-contained page on which an hour of footage is reviewed in a minute."""

import base64
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from skyspeck.outputs.files.style import TIME_TO_ALERT_S, urgency_rank
from skyspeck.outputs.reports.page import write_page
from skyspeck.outputs.reports.summaries import BlindStretch, TrackSummary


class Claim(NamedTuple):
    """The names that were reserved for one set of annotated files, which share a stem."""

    stem: str
    """The stem that was asked for, without the number that it may have been given."""
    endings: list[str]
    names: list[str]


@dataclass(slots=True)
class ReviewedSource:
    """One source, as the report lists it. Its files are given by their names in the folder."""

    name: str
    sensor: str
    is_sequence: bool
    is_tracked: bool
    frames: int = 0
    seconds: float = 0.0
    boxes: int = 0
    sightings: list[TrackSummary] = field(default_factory=list)
    stills: dict[str, str] = field(default_factory=dict)
    """The annotated copy of each still, by `TrackSummary.source`."""
    video: str = ""
    claims: list[Claim] = field(default_factory=list)
    blind: list[BlindStretch] = field(default_factory=list)

    @property
    def is_too_short(self) -> bool:
        return self.is_tracked and self.seconds < TIME_TO_ALERT_S

    @property
    def file_names(self) -> list[str]:
        return [name for claim in self.claims for name in claim.names]

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=lambda jpeg: base64.b64encode(jpeg).decode())

    @classmethod
    def from_json(cls, text: str) -> "ReviewedSource":
        fields = json.loads(text)
        for seen in fields["sightings"]:
            for picture in "close_up_jpeg", "scene_jpeg":
                seen[picture] = base64.b64decode(seen[picture])
        fields["sightings"] = [TrackSummary(**seen) for seen in fields["sightings"]]
        fields["claims"] = [Claim(*claim) for claim in fields["claims"]]
        return cls(**fields)


class ReviewedSources:
    """A list in a temporary file, since an archive's pictures would not fit in memory."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile("w+", encoding="ascii", dir=folder)  # noqa: SIM115
        self._count = 0

    def append(self, reviewed: ReviewedSource) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(reviewed.to_json() + "\n")
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[ReviewedSource]:
        """All passes share the file, so only one may be under way at a time."""
        self._file.seek(0)
        return map(ReviewedSource.from_json, self._file)

    def close(self) -> None:
        self._file.close()


def write_report(path: Path, sources: ReviewedSources, problems: Sequence[str]) -> None:
    """Drones come first. Links lead to the annotated copies, which lie beside the page."""
    labels = Counter(seen.verdict for source in sources for seen in source.sightings)
    groups = {label: labels[label] for label in sorted(sorted(labels), key=urgency_rank)}
    stills = (seen for source in sources if not source.is_sequence for seen in source.sightings)
    write_page(
        path,
        "outputs/reports/report.html",
        sources=sources,
        groups=groups,
        drone_stills=sum(seen.label == "drone" for seen in stills),
        problems=problems,
    )
