"""Which stills show one scene. Those are no independent evidence, and are resampled together."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skyspeck.core.errors import InputError
from skyspeck.core.text import read_text
from skyspeck.datasets.folders import Folders, above
from skyspeck.datasets.labelled_image import LabelledImage
from skyspeck.datasets.near_copies import LENGTH, fingerprint, near_copies
from skyspeck.datasets.previews import rough_grey
from skyspeck.datasets.tables import read_table
from skyspeck.sources.names import IMAGE_SUFFIXES

SCENE_TABLE = "images.csv"
SCENE_COLUMN = re.compile(r'(^|[,;\t])[ "]*scene[ "]*([,;\t]|$)', re.IGNORECASE | re.MULTILINE)
ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")
"""Its augmented copies of a picture differ only in the hash."""


def stated_scenes(root: Path, folders: Folders) -> dict[str, str]:
    """By the picture's lower-case stem, from a table in the root or in the folder above it."""
    tables = (folders.find(folder, SCENE_TABLE) for folder in (root, *above(root, 1)))
    table = next(filter(None, tables), None)
    if table is None or not SCENE_COLUMN.search(read_text(table)):
        return {}
    return {_stem(row["image"]): row["scene"] for _, row in read_table(table, ("image", "scene"))}


def scene_names(stills: Sequence[LabelledImage]) -> list[str]:
    """The stated scene. Failing one, a group of near copies is named after its first picture."""
    unstated = [still.path for still in stills if not still.scene]
    prints = np.zeros((len(unstated), LENGTH), np.float32)
    originals: dict[str, int] = {}
    links = []
    for place, path in enumerate(unstated):
        with suppress(InputError):  # Whoever reads the picture will name the cause.
            prints[place] = fingerprint(rough_grey(path))
        original = found[1] if (found := ROBOFLOW_NAME.fullmatch(path.stem)) else str(path)
        links.append((place, originals.setdefault(original, place)))
    if not links:
        return [still.scene for still in stills]
    pairs = np.vstack([links, near_copies(prints, prints)])
    _, groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(links),) * 2))
    first: dict[int, Path] = {}
    group_of = {path: first.setdefault(g, path) for path, g in zip(unstated, groups, strict=True)}
    return [still.scene or str(group_of[still.path]) for still in stills]


def _stem(name: str) -> str:
    path = Path(name.replace("\\", "/").casefold())
    return path.stem if path.suffix in IMAGE_SUFFIXES else path.name
