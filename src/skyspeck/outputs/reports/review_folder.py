"""The folder that `--out` names: annotated copies, MOT tracks and the report."""

import re
import shutil
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from skyspeck.core.detections import Result
from skyspeck.outputs.files.annotation import Annotator
from skyspeck.outputs.files.mot import mot_lines
from skyspeck.outputs.files.new_files import claim
from skyspeck.outputs.files.video import VideoFile
from skyspeck.outputs.files.views import jpeg
from skyspeck.outputs.reports.report import Claim, ReviewedSource, ReviewedSources, write_report
from skyspeck.outputs.reports.summaries import TrackSummaries, note_blindness
from skyspeck.pipeline.camera import FrameResult
from skyspeck.pipeline.recordings import Plan
from skyspeck.sources import Source
from skyspeck.sources.names import ANNOTATED


def write_copies(
    folder: Path,
    plan: Plan,
    results: Iterable[FrameResult],
    on_end: Callable[[ReviewedSource], None],
) -> Generator[FrameResult, None, None]:
    """Passes the results on, writing each as it goes by. `on_end` is called on any end."""
    results = iter(results)
    if (first := next(results, None)) is None:
        return
    reviewed = ReviewedSource(plan.source.name, plan.sensor, plan.is_sequence, plan.is_tracked)
    log = TrackSummaries(is_sequence=plan.is_sequence)
    write = _write_video if plan.is_sequence else _write_stills
    try:
        with closing(write(folder, plan, chain([first], results), reviewed)) as written:
            for result in written:
                log.add(_rows(result))
                if plan.is_sequence:
                    note_blindness(reviewed.blind, result)
                reviewed.frames += 1
                reviewed.boxes += len(result.detections)
                reviewed.seconds = result.frame.time
                yield result
    finally:
        reviewed.sightings = log.sightings
        on_end(reviewed)


def _write_video(
    folder: Path, plan: Plan, results: Iterable[FrameResult], reviewed: ReviewedSource
) -> Generator[FrameResult, None, None]:
    endings = [f"{ANNOTATED}.mp4"] + [".mot.txt"] * plan.is_tracked
    video_path, *mot_path = _claim_for(reviewed, folder, _stem(plan.source), *endings)
    reviewed.video, annotator = video_path.name, Annotator()
    with ExitStack() as files:
        video = files.enter_context(closing(VideoFile(video_path)))
        mot = files.enter_context(mot_path[0].open("w", newline="")) if mot_path else None
        for result in results:
            video.write(annotator.draw(_rows(result)), result.frame.time)
            if mot:
                mot.writelines(mot_lines(_rows(result)))
            yield result


def _write_stills(
    folder: Path, _plan: Plan, results: Iterable[FrameResult], reviewed: ReviewedSource
) -> Generator[FrameResult, None, None]:
    for result in results:
        (path,) = _claim_for(reviewed, folder, Path(result.frame.source).stem, f"{ANNOTATED}.jpg")
        path.write_bytes(jpeg(Annotator(shows_time=False).draw(_rows(result)), 92))
        reviewed.stills[result.frame.source] = path.name
        yield result


def _rows(result: FrameResult) -> Result:
    return Result(result.frame, result.detections)


def _claim_for(reviewed: ReviewedSource, folder: Path, stem: str, *endings: str) -> list[Path]:
    paths = claim(folder, stem, *endings)
    reviewed.claims.append(Claim(stem, list(endings), [path.name for path in paths]))
    return paths


def _stem(source: Source) -> str:
    if isinstance(source.location, str):
        return re.sub(r"[^\w.-]+", "-", source.name.partition("://")[2]).strip(".-")
    path = source.location.resolve() if source.location.is_dir() else source.location
    return path.name if path.is_dir() else path.stem


class ReviewFolder:
    """The `--out` folder. It only adds files: where a name is taken, the new file gets a number."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._reviewed = ReviewedSources(path)

    def record(
        self, plan: Plan, results: Iterable[FrameResult]
    ) -> Generator[FrameResult, None, None]:
        """Passes the results on, writing each as it goes by."""
        return write_copies(self.path, plan, results, self.add)

    def add(self, reviewed: ReviewedSource) -> None:
        """Lists a source whose copies are here."""
        self._reviewed.append(reviewed)

    def write_report(self, problems: Sequence[str] = ()) -> Path:
        """Writes the report. No source can be added afterwards."""
        with closing(self._reviewed):
            (path,) = claim(self.path, "report", ".html")
            write_report(path, self._reviewed, problems)
        return path


def move_copies(reviewed: ReviewedSource, origin: Path, folder: Path) -> ReviewedSource:
    """Gives copies that were written elsewhere the names that they would have had in `folder`."""
    claims, renamed = [], {"": ""}
    for old in reviewed.claims:
        paths = claim(folder, old.stem, *old.endings)
        for name, path in zip(old.names, paths, strict=True):
            shutil.move(origin / name, path)
            renamed[name] = path.name
        claims.append(old._replace(names=[path.name for path in paths]))
    stills = {source: renamed[name] for source, name in reviewed.stills.items()}
    return replace(reviewed, claims=claims, stills=stills, video=renamed[reviewed.video])
