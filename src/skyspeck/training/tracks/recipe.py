"""From labelled video to the track classifier, with cross-validation over places."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch

from skyspeck.classification import AlertRule
from skyspeck.classification.evidence import CLASSES
from skyspeck.classification.history import MOST_STEPS, ROW
from skyspeck.classification.scene import CHANNELS, SIDE
from skyspeck.classification.track_network import CUES, MEASURES, Inputs, Weights
from skyspeck.core.errors import InputError
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.runtime.devices import usable_cores
from skyspeck.runtime.models import NEWER_FORMATS
from skyspeck.training.model_file import as_graph, write_model
from skyspeck.training.progress import OnProgress, unwatched
from skyspeck.training.tracks.corpus import Clip, planned_clips, tracked_clips
from skyspeck.training.tracks.fitting import STEPS, calibrate, fit, outputs_of
from skyspeck.training.tracks.network import TrackNet
from skyspeck.training.tracks.replay import Judged, table

FOLDS = 3

log = logging.getLogger(__name__)


def train_tracks(
    data_sets: Sequence[Sequence[LabelledSequence]],
    out: Path,
    *,
    seed: int = 0,
    steps: int = STEPS,
    jobs: int = 0,
    on_progress: OnProgress = unwatched,
) -> Path:
    """Leave `out/model.onnx`, and the scores on held-out places in `out/validation.md`."""
    clips = planned_clips(data_sets, FOLDS, seed)
    if missing := set(CLASSES) - {clip.recording.subject for clip in clips}:
        raise InputError(
            f"the data holds no recording of {min(missing)}; the classifier needs drones, birds "
            "and aircraft. To adapt the shipped one to a site, use `skyspeck learn`"
        )
    clips = tracked_clips(clips, out / "takes", jobs or usable_cores(), on_progress)
    groups = cross_validate(clips, seed, steps, on_progress)
    calibration = calibrate([one for judged in groups.values() for one in judged])
    network = fit([track for clip in clips for track in clip.tracks], seed, steps, on_progress)
    export(network, calibration, out / "model.onnx")
    scores = table(groups, calibration, AlertRule())
    (out / "validation.md").write_text(scores + "\n", "utf-8")
    log.info("Validation, on places that were held out in turn:\n%s", scores)
    return out / "model.onnx"


def cross_validate(
    clips: Sequence[Clip], seed: int, steps: int, on_progress: OnProgress
) -> dict[str, list[Judged]]:
    """Every track with the outputs of a network that never saw its place, by kind of footage."""
    groups: dict[str, list[Judged]] = defaultdict(list)
    for fold in sorted({clip.recording.fold for clip in clips}):
        # With one recording of a kind, other clips of it are all that there is to learn from.
        others = [clip for clip in clips if clip.recording.fold != fold]
        others = others or [clip for clip in clips if not clip.is_as_filmed]
        network = fit([track for clip in others for track in clip.tracks], seed, steps, on_progress)
        for clip in clips:
            if clip.recording.fold == fold:
                state = "as filmed" if clip.is_as_filmed else "degraded"
                name = f"{clip.augmentation.sensor}, {state}"
                groups[name] += [(track, outputs_of(network, track)) for track in clip.tracks]
    return dict(sorted(groups.items()))


def export(network: TrackNet, calibration: Weights, path: Path) -> None:
    graph = as_graph(
        network,
        torch.zeros(1, MOST_STEPS, ROW),
        kwargs={
            "views": torch.zeros(1, CHANNELS, SIDE, SIDE),
            "measures": torch.zeros(1, MEASURES),
        },
        input_names=Inputs._fields,
        dynamic_shapes={"chips": {1: torch.export.Dim.DYNAMIC}, "views": None, "measures": None},
        optimize=False,
    )
    settings = {"classes": CLASSES, "cues": CUES, "calibration": calibration._asdict()}
    write_model(graph, path, "tracks", {"format": NEWER_FORMATS["tracks"], **settings})
