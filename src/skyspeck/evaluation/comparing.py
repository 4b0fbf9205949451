"""`compare`: several runs side by side."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.evaluation.record import Comparison, Evaluation
from skyspeck.evaluation.resampling import differences
from skyspeck.sources.names import list_folder


def compare(*runs: Evaluation | Path | str, out: Path | str | None = None) -> Comparison:
    """Compares runs. Each is a result of `evaluate`, its JSON file, or its `out` folder."""
    loaded = [one for run in runs for one in _load(run)]
    if len(loaded) < 2:
        raise InputError(f"a comparison needs two runs or more, but there is {len(loaded)}")
    base, *others = _named_apart(loaded)
    changes, notes = {}, []
    for run in others:
        same_labels = run.data.get("labels_sha256") == base.data.get("labels_sha256")
        paired = same_labels and run.resampling == base.resampling
        changes[run.name] = differences(run, base, paired=paired)
        if not same_labels:
            notes.append(f"{run.name} was judged on other labels than {base.name}.")
        elif not paired:
            notes.append(f"{run.name} has another --seed or --resamples: no interval of change.")
    everyone = [base, *others]
    uses = Counter(note for run in everyone for note in run.notes)
    notes += [note for note, count in uses.items() if count == len(everyone)]
    notes += [
        f"{r.name}: {note}" for r in everyone for note in r.notes if uses[note] < len(everyone)
    ]
    comparison = Comparison(everyone, changes, notes)
    if out:
        from skyspeck.evaluation.report import write_comparison  # Matplotlib is slow to import.

        write_comparison(Path(out), comparison)
    return comparison


def _load(run: Evaluation | Path | str) -> list[tuple[Evaluation, str]]:
    """The runs that this stands for, each with a second name for when its own is taken."""
    if isinstance(run, Evaluation):
        return [(run, "")]
    if not (path := Path(run)).is_dir():
        return [(Evaluation.read(path), path.with_suffix("").as_posix())]
    files = [file for file in list_folder(path) if file.match("evaluation*.json")]
    if not files:
        raise InputError(f"{path}: holds no evaluation.json; make one with `skyspeck eval --out`")
    names = [path.as_posix()] if len(files) == 1 else [f.with_suffix("").as_posix() for f in files]
    return [(Evaluation.read(file), name) for file, name in zip(files, names, strict=True)]


def _named_apart(loaded: list[tuple[Evaluation, str]]) -> list[Evaluation]:
    uses = Counter(run.name for run, _ in loaded)
    names = [run.name if uses[run.name] == 1 else second or run.name for run, second in loaded]
    return [
        replace(run, name=name if names.count(name) == 1 else f"{name} {number}")
        for number, ((run, _), name) in enumerate(zip(loaded, names, strict=True), 1)
    ]
