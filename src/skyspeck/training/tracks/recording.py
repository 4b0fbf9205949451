"""The real pipeline's tracks on labelled video, with all that the classifier was shown of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from skyspeck.classification.appearance import KINDS
from skyspeck.classification.classifier import Classifier, TrackState
from skyspeck.classification.evidence import CLASSES, Evidence, Observation, Odds
from skyspeck.classification.scene import Scene
from skyspeck.classification.silhouette import stands_alone
from skyspeck.classification.track_network import Inputs
from skyspeck.core.detections import NO_TRACK, Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.core.settings import Sensor
from skyspeck.outputs.files.new_files import write_whole
from skyspeck.pipeline.camera import CameraPipeline
from skyspeck.training.tracks.augmentation import Labelled

DRONE, GROUND, UNSURE = 0, len(CLASSES), -1
KIND_OF = {name: kind for kind, name in enumerate(KINDS)}
VIEW_LEVELS = 40
"""Views are kept in 8 bits, with so many levels to the unit."""
HIT_PX = 5.0
FACTS = [
    name for name, usual in Evidence._field_defaults.items() if isinstance(usual, float | bool)
]


@dataclass(frozen=True, slots=True, eq=False)
class RecordedTrack:
    """But for `rows`, each array has an entry for each moment at which the track was judged."""

    rows: Array
    """The rows of its history, from first to last."""
    steps: Array
    """How many of the rows there were by then."""
    ages: Array
    views: Array
    measures: Array
    facts: Array
    """The evidence that does not come from the track network: `FACTS`, then its appearance."""
    truths: Array
    """What it was on, as a place in `KINDS`, or `UNSURE`."""
    synthetic: Array
    """The number of the synthetic target that it was on, or `NO_TRACK`."""

    @property
    def kind(self) -> int:
        return int(Counter(self.truths.tolist()).most_common(1)[0][0])

    @property
    def is_synthetic(self) -> bool:
        return bool((self.synthetic != NO_TRACK).mean() > 0.5)

    def evidence_at(self, moment: int) -> Evidence:
        facts = self.facts[moment].tolist()
        known = dict(zip(FACTS, facts, strict=False))
        return Evidence(**known, appearance=Odds(*facts[len(FACTS) :]))


class RecordingClassifier(Classifier):
    """Notes each track's inputs and evidence."""

    unlabelled: int | None = None
    """What a track on no label is. Without it, that depends on what is around the track."""

    def reset(self) -> None:
        super().reset()
        self.truth = Detections.of()
        self.moments: dict[int, list[dict[str, Any]]] = defaultdict(list)
        self.rows: dict[int, dict[int, Array]] = defaultdict(dict)

    def weigh(self, frame: Frame, scene: Scene, target: Observation, state: TrackState) -> Inputs:
        inputs, rows = super().weigh(frame, scene, target, state), self.rows[target.key]
        count, chips, seen = state.history.count, inputs.chips.astype(np.float16), state.evidence
        rows |= {n: row.copy() for n, row in enumerate(chips, count - len(chips)) if n not in rows}
        truth, synthetic = self._truth_of(frame, target)
        self.moments[target.key].append(
            {
                "steps": len(rows),
                "ages": frame.time - state.born,
                "views": np.clip(inputs.views * VIEW_LEVELS, -127, 127).round().astype(np.int8),
                "measures": inputs.measures,
                "facts": [*(getattr(seen, name) for name in FACTS), *seen.appearance],
                "truths": truth,
                "synthetic": synthetic,
            }
        )
        return inputs

    def _truth_of(self, frame: Frame, target: Observation) -> tuple[int, int]:
        truth = self.truth
        distances = np.hypot(*(truth.centre_xy - (target.x, target.y)).T)
        beyond = distances - np.maximum(truth.size_wh.max(1, initial=0) / 2, HIT_PX)
        if len(truth) and beyond.min() <= 0:
            hit = truth[int(beyond.argmin())]
            return KIND_OF.get(hit.label, UNSURE), hit.track
        # Labels miss many a bird and insect, and a box may lag its target.
        length = max(target.width, target.height)
        if (beyond < length).any():
            return UNSURE, NO_TRACK
        if self.unlabelled is not None:
            return self.unlabelled, NO_TRACK
        is_alone = stands_alone(frame.pixels, target.x, target.y, length)
        return UNSURE if is_alone else GROUND, NO_TRACK


def record(
    footage: Iterable[Labelled], sensor: Sensor, unlabelled: int | None = None, **options: Any
) -> list[RecordedTrack]:
    """Runs a `CameraPipeline` with these options, and gives its tracks."""
    recorder = RecordingClassifier()
    recorder.unlabelled = unlabelled
    pipeline = CameraPipeline(sensor, classifier=recorder, threads=1, **options)
    for frame, recorder.truth in footage:
        pipeline.update(frame)
    return [
        RecordedTrack(
            rows=np.array(list(recorder.rows[key].values())),
            **{name: np.array([moment[name] for moment in moments]) for name in moments[0]},
        )
        for key, moments in recorder.moments.items()
    ]


def save_tracks(tracks: list[RecordedTrack], path: Path) -> None:
    arrays = {f"{n}.{k}": x for n, track in enumerate(tracks) for k, x in asdict(track).items()}
    write_whole(path, safetensors.numpy.save(arrays))


def load_tracks(path: Path) -> list[RecordedTrack]:
    fields: dict[int, dict[str, Array]] = defaultdict(dict)
    for name, array in safetensors.numpy.load_file(path).items():
        number, field = name.split(".")
        fields[int(number)][field] = array
    return [RecordedTrack(**fields[number]) for number in sorted(fields)]
