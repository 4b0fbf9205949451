"""The folder in which finished sources are kept, so that a later run can skip them."""

import hashlib
import json
import os
import shutil
import time
import uuid
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, PlainSerializer, PlainValidator

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Settings
from skyspeck.outputs.files.new_files import write_whole
from skyspeck.outputs.reports.report import ReviewedSource
from skyspeck.outputs.reports.summaries import SourceSummary
from skyspeck.runtime.models import fingerprint_of_models
from skyspeck.sources import Source
from skyspeck.sources.finding import unlisted_videos
from skyspeck.sources.names import is_video

ROWS, OUTCOME = "rows.csv", "outcome.json"
PACKAGE = Path(__file__).parents[1]
FORMAT_VERSION = 1
MARK = "skyspeck-progress-format-"
"""The version is in an empty file's name, so that it cannot be half written."""
ABANDONED_AFTER_S = 7 * 24 * 3600


class SourceOutcome(BaseModel, extra="forbid"):
    sensor: str = ""
    reason: str = ""
    """Why that sensor was chosen; empty if the user named it."""
    tally: SourceSummary = Field(default_factory=SourceSummary)
    problems: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    reviewed: (
        Annotated[
            ReviewedSource,
            PlainValidator(ReviewedSource.from_json),
            PlainSerializer(ReviewedSource.to_json),
        ]
        | None
    ) = None
    is_moved: bool = False
    """The annotated copies have gone from here to the `--out` folder."""
    stamps: list[list[int]] = Field(default_factory=list)
    """The size and time of each of its files, by which `load` knows them."""

    def save(self, folder: Path, out: Path | None = None) -> None:
        self.stamps = self._stamps(folder, out)
        # Pydantic's own JSON refuses a file's name that is no valid Unicode.
        write_whole(folder / OUTCOME, json.dumps(self.model_dump(), default=sorted).encode("ascii"))

    @classmethod
    def load(cls, folder: Path, out: Path | None) -> "SourceOutcome | None":
        """The saved outcome, or None if any file is missing or altered, as after a power cut."""
        try:
            outcome = cls.model_validate(json.loads((folder / OUTCOME).read_bytes()))
            return outcome if outcome._stamps(folder, out) == outcome.stamps else None
        except (OSError, KeyError, TypeError, ValueError):
            return None

    def _stamps(self, folder: Path, out: Path | None) -> list[list[int]]:
        place = out if out and self.is_moved else folder
        names = self.reviewed.file_names if self.reviewed else []
        files = [folder / ROWS, *(place / name for name in names)]
        return [[status.st_size, status.st_mtime_ns] for status in map(Path.stat, files)]


def method_fingerprint(settings: Settings) -> str:
    """A hash of the settings, the files that they name, and Skyspeck's own code and weights."""
    choices = asdict(settings)
    del choices["threads"]  # They change the speed only.
    # Unlike `Path.is_file`, this takes a polygon that is too long for a file's name.
    masks = [Path(name) for name in settings.ignore if os.path.isfile(name)]  # noqa: PTH113
    models = fingerprint_of_models(settings.weights, settings.classifier)
    code = sorted(map(_content, PACKAGE.rglob("*.py")))
    return _digest(choices, [*map(_content, masks)], models, code)


def source_fingerprint(source: Source, method: str, out: Path | None) -> str | None:
    """A hash of a source's files, or None for a stream, a device, a playlist or a missing file.

    Like git, it trusts sizes and times, since reading an archive takes hours. The time of the
    last status change gives away a file whose modification time was put back.
    """
    location = source.location
    if isinstance(location, str):
        return None
    if not (
        source.images or source.videos or is_video(location) or any(unlisted_videos([location]))
    ):
        return None
    stamps = []
    for path in source.images or source.videos or [location]:
        try:
            status = path.stat()
        except OSError:
            return None
        stamps.append(
            (path, path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        )
    return _digest(method, source.name, stamps, out and out.resolve())


def _content(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


class ProgressFolder:
    """A source is finished by one rename, so a run may be killed at any moment.

    Several runs may share a folder at once.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        _mark_as_ours(path)
        self._work = self.path / "work" / uuid.uuid4().hex
        self._work.mkdir(parents=True)
        (self.path / "done").mkdir(exist_ok=True)
        self._clear_abandoned_work()

    def new_workspace(self) -> Path:
        workspace = self._work / uuid.uuid4().hex[:12]
        workspace.mkdir(parents=True)
        return workspace

    def place_of(self, fingerprint: str) -> Path:
        return self.path / "done" / fingerprint

    def keep(self, workspace: Path, fingerprint: str) -> Path:
        """Moves a workspace among the finished ones, in place of any with its fingerprint."""
        place = self.place_of(fingerprint)
        discard(place)
        return workspace.rename(place)

    def close(self) -> None:
        discard(self._work)

    def _clear_abandoned_work(self) -> None:
        """Deletes old workspaces. Only age tells a killed run's folder from a running one's."""
        for work in self._work.parent.iterdir():
            with suppress(FileNotFoundError):
                last_change = max(path.stat().st_mtime for path in [work, *work.rglob("*")])
                if time.time() - last_change > ABANDONED_AFTER_S:
                    discard(work)


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _mark_as_ours(path: Path) -> None:
    advice = "name another folder with --progress"
    try:
        path.mkdir(parents=True, exist_ok=True)
        names = {file.name for file in path.iterdir()}
        if not names:
            (path / f"{MARK}{FORMAT_VERSION}").touch()
            return
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {advice}") from error
    if f"{MARK}{FORMAT_VERSION}" not in names:
        is_ours = any(name.startswith(MARK) for name in names)
        content = "the progress of another release of Skyspeck" if is_ours else "other files"
        raise InputError(f"{path}: holds {content}; {advice}")
