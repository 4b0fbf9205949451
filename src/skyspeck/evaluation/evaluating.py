"""`evaluate`: from a data set, and a model or a file of detections, to the whole result."""

import hashlib
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Settings
from skyspeck.datasets.data_set import DataSet, open_data_set
from skyspeck.detector import Detector
from skyspeck.evaluation.boxes import BoxTable
from skyspeck.evaluation.detection_files import read_detections
from skyspeck.evaluation.footage import LabelledFootage, labelled_footage
from skyspeck.evaluation.losses import ALL, LossFunnel
from skyspeck.evaluation.notes import ON_BLOCKS, notes_on
from skyspeck.evaluation.protocols import HEADLINES
from skyspeck.evaluation.record import Evaluation, SensitivityRow
from skyspeck.evaluation.resampling import CONFIDENCE, RESAMPLES, differences
from skyspeck.evaluation.running import ModelRun
from skyspeck.evaluation.scoring import Scores, score
from skyspeck.evaluation.slices import slices_of
from skyspeck.pipeline.recordings import Runner, settings_for
from skyspeck.simulation import weather as weathers

SENSITIVITIES = 0.0, 0.25, 0.5, 0.75, 1.0

log = logging.getLogger(__name__)


class UsageError(InputError):
    """The options are at fault, not a file."""


def evaluate(
    data: Path | str | DataSet,
    detections: Path | str | None = None,
    *,
    detector: Detector[Any] | None = None,
    out: Path | str | None = None,
    name: str | None = None,
    fov: tuple[float, float] | None = None,
    target_sizes: tuple[float, float] | None = None,
    drone_class: str | Iterable[str] = (),
    weather: bool | Iterable[str] = False,
    severity: float = weathers.DEFAULT_SEVERITY,
    sweep: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
    **settings: Any,
) -> Evaluation:
    """Judges a file of detections, a `detector`, or else the model that `Settings` keywords name.

    `fov` is the width and height of the view in degrees. `out` is a folder for JSON and a report.
    `sweep` runs the model again at each of `SENSITIVITIES`.
    """
    # A file's scores have any range.
    min_score = settings.pop("min_score", None) if detections else None
    weather = [weather] if isinstance(weather, str) else weather
    kinds: list[Any] = list(weathers.WEATHERS if weather is True else weather or ())
    try:
        chosen = settings_for(detector, **settings)
        for kind in kinds:  # Refuse now what would otherwise fail after the clear pass.
            weathers.weather(kind, severity)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if detections and detector:
        raise UsageError("give detections or a detector, not both")
    unused = sorted(_changed(chosen).keys() - {"fps"}) + ["weather"] * bool(kinds)
    unused += ["sweep"] * sweep
    if detections and unused:
        raise UsageError(f"{unused[0]} needs a model to run, but detections are given")
    if fov and not all(0 < side <= 360 for side in fov):
        raise UsageError(f"a field of view is above 0 and at most 360 degrees, not {fov}")
    data_set = (
        data
        if isinstance(data, DataSet)
        else open_data_set(data, "test", target_sizes=target_sizes)
    )
    if sweep and not data_set.sequences:
        raise UsageError(f"sweep counts alerts, but {data_set.path} holds only stills")
    drone_classes = [drone_class] if isinstance(drone_class, str) else list(drone_class)
    footage = labelled_footage(data_set, settings.get("fps"), drone_classes)
    if out:
        Path(out).mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out).close()  # A folder that takes no files fails before the run.
    square_degrees = math.prod(fov) if fov else None

    def judged(rows: BoxTable, resamples: int = resamples) -> Scores:
        return score(
            [one.clip for one in footage],
            _in_judged_frames(rows, footage),
            min_score=min_score,
            square_degrees=square_degrees,
            resamples=resamples,
            seed=seed,
        )

    by_weather, by_sensitivity, notes = {}, [], list(data_set.cautions)
    if detections:
        categories = data_set.coco_categories
        rows, on_file = read_detections(Path(detections), footage, categories, drone_classes)
        scores = judged(rows)
        notes += on_file
        run = {"detections": str(detections), "min_score": min_score}
    else:
        model = ModelRun(Runner(chosen, detector), footage, drone_classes)
        scores, run = judged(model.rows()), {"sensors": model.sensors, **_changed(chosen)}
        if detector:
            run["detector"] = type(detector).__name__
        if chosen.recipe == "paper" and "thermal" in model.sensors:
            notes.append(ON_BLOCKS)
        for kind in kinds:
            log.info("With %s", kind)
            degraded = judged(model.rows(partial(weathers.weather, kind, severity), seed))
            changes = differences(degraded, scores, paired=True)
            by_weather[kind] = {
                "severity": severity,
                "figures": degraded.figures,
                "changes": changes,
            }
        for sensitivity in sorted({*SENSITIVITIES, chosen.sensitivity}) if sweep else ():
            again = scores
            if sensitivity != chosen.sensitivity:
                log.info("At a sensitivity of %g", sensitivity)
                runner = Runner(replace(chosen, sensitivity=sensitivity), detector)
                again = judged(ModelRun(runner, footage, drone_classes).rows(), resamples=0)
            by_sensitivity.append(_point_of_sweep(sensitivity, again))
    slices = np.concatenate([slices_of(one, chosen.sensor) for one in footage])
    evaluation = Evaluation(
        name=name or _name(detections, detector, chosen),
        figures=scores.figures,
        data={
            "path": str(data_set.path),
            "layout": data_set.layout,
            "split": data_set.split,
            "sequences": len(data_set.sequences),
            "stills": len(data_set.stills),
            "target_sizes": target_sizes,
            "square_degrees": square_degrees,
            "labels_sha256": _fingerprint(scores),
        },
        run=run,
        resampling={
            "confidence": CONFIDENCE,
            "groups": len(scores.tally.groups),
            "resamples": resamples,
            "seed": seed,
        },
        intervals=scores.intervals,
        notes=notes + notes_on(scores, from_file=bool(detections)),
        by_clip=scores.by_clip,
        by_size=scores.by_size,
        weather=by_weather,
        curves=scores.curves,
        resampled={key: scores.resampled[key] for key in HEADLINES if key in scores.resampled},
        losses=LossFunnel(scores.tally.matcher).by_slice(slices),
        by_sensitivity=by_sensitivity,
    )
    if out:
        from skyspeck.evaluation.report import write_evaluation  # Matplotlib is slow to import.

        write_evaluation(Path(out), evaluation, scores.tally, footage)
    return evaluation


def _point_of_sweep(sensitivity: float, scores: Scores) -> SensitivityRow:
    drones = LossFunnel(scores.tally.matcher).by_slice().get(ALL)
    return SensitivityRow(
        sensitivity=sensitivity,
        flights=drones["flights"] if drones else 0,
        flights_alerted=drones["flights_alerted"] if drones else 0,
        alerted=scores.figures["drone_time_alerted"],
        false_alerts=scores.figures["false_alerts"],
        false_identified=scores.figures["false_identified"],
    )


def _changed(settings: Settings) -> dict[str, Any]:
    """The settings that differ from their defaults, as JSON holds them."""
    changed: dict[str, Any] = {}
    for field in fields(settings):
        if (value := getattr(settings, field.name)) not in (field.default, []):
            plain = str(value) if isinstance(value, Path) else value
            changed[field.name] = list(map(str, value)) if field.name == "ignore" else plain
    return changed


def _name(detections: Path | str | None, detector: Detector[Any] | None, settings: Settings) -> str:
    if detector:
        return type(detector).__name__
    if detections:
        return Path(detections).absolute().stem
    if settings.weights:
        return Path(settings.weights).as_posix()
    return "skyspeck" if settings.recipe == "default" else f"skyspeck {settings.recipe}"


def _in_judged_frames(rows: BoxTable, footage: Sequence[LabelledFootage]) -> BoxTable:
    if all(len(one.clip.frames) == len(one.played) for one in footage):
        return rows
    judged = {(clip, frame) for clip, one in enumerate(footage) for frame in one.clip.frames}
    places = zip(rows.clip.tolist(), rows.frame.tolist(), strict=True)
    return rows[np.fromiter((place in judged for place in places), bool)]


def _fingerprint(scores: Scores) -> str:
    """A hash that two runs share only if they were judged on the same labels, grouped alike."""
    tally, truth = scores.tally, scores.tally.matcher.truth
    table = np.column_stack([tally.group_of_truth, truth.frame, truth.xywh, truth.is_drone])
    digest = hashlib.sha256(ascii([tally.groups, tally.counts["frames"].tolist()]).encode())
    digest.update(np.unique(table, axis=0).astype("<f8").tobytes())
    return digest.hexdigest()
