"""The folder that `--out` names: annotated copies, MOT tracks and the report."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

from skyspeck.detections import Result
from skyspeck.outputs.annotation import Annotator
from skyspeck.outputs.mot import mot_lines
from skyspeck.outputs.new_files import claim
from skyspeck.outputs.report import Reviewed, write_report
from skyspeck.outputs.sightings import SightingLog
from skyspeck.outputs.video_file import VideoFile
from skyspeck.outputs.views import jpeg
from skyspeck.pipeline import Plan
from skyspeck.sources import Source
from skyspeck.sources.names import ANNOTATED


class ReviewFolder:
    """Only ever adds files: where a name is taken, the new file gets a number."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._reviewed: list[Reviewed] = []

    def record(self, plan: Plan, results: Iterable[Result]) -> Generator[Result, None, None]:
        """Passes the results on, writing each as it goes by."""
        results = iter(results)
        if (first := next(results, None)) is None:
            return
        number, name = len(self._reviewed), plan.source.name
        reviewed = Reviewed(number, name, plan.sensor, plan.is_sequence, plan.is_tracked)
        self._reviewed.append(reviewed)
        log = SightingLog(is_sequence=plan.is_sequence)
        results = chain([first], results)
        if plan.is_sequence:
            results = self._write_video(plan, results, reviewed)
        else:
            results = self._write_stills(results, reviewed)
        try:
            for result in results:
                log.add(result)
                reviewed.frames += 1
                reviewed.boxes += len(result.detections)
                reviewed.seconds = result.frame.time
                yield result
        finally:
            reviewed.sightings = log.sightings

    def write_report(self, problems: Sequence[str] = ()) -> Path:
        (path,) = claim(self._path, "report", ".html")
        write_report(path, self._reviewed, problems)
        return path

    def _write_video(
        self, plan: Plan, results: Iterable[Result], reviewed: Reviewed
    ) -> Iterator[Result]:
        endings = [f"{ANNOTATED}.mp4"] + [".mot.txt"] * plan.is_tracked
        reviewed.video, *mot_path = claim(self._path, _stem(plan.source), *endings)
        annotator = Annotator()
        with ExitStack() as files:
            video = files.enter_context(closing(VideoFile(reviewed.video)))
            mot = files.enter_context(mot_path[0].open("w")) if mot_path else None
            for result in results:
                video.write(annotator.draw(result), result.frame.time)
                if mot:
                    mot.writelines(mot_lines(result))
                yield result

    def _write_stills(self, results: Iterable[Result], reviewed: Reviewed) -> Iterator[Result]:
        for result in results:
            (path,) = claim(self._path, Path(result.frame.source).stem, f"{ANNOTATED}.jpg")
            path.write_bytes(jpeg(Annotator(shows_time=False).draw(result), 92))
            reviewed.stills[result.frame.source] = path
            yield result


def _stem(source: Source) -> str:
    if isinstance(source.location, str):
        return re.sub(r"[^\w.-]+", "-", source.name.partition("://")[2]).strip(".-")
    path = source.location.resolve() if source.location.is_dir() else source.location
    return path.name if path.is_dir() else path.stem
