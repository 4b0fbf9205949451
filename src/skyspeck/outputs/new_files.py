"""Names for results that overwrite nothing."""

import itertools
from pathlib import Path

LONGEST_STEM_BYTES = 200


def claim(folder: Path, stem: str, *endings: str) -> list[Path]:
    """New, empty files with one stem: `stem`, or else `stem-2`, `stem-3` and so on."""
    stem = stem.encode(errors="replace")[:LONGEST_STEM_BYTES].decode(errors="ignore")
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    choices = ([folder / (stem + ending) for ending in endings] for stem in stems)
    paths = next(paths for paths in choices if not any(p.exists() or p.is_symlink() for p in paths))
    for path in paths:
        path.touch(exist_ok=False)
    return paths
