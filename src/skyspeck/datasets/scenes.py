"""Which stills show one scene: as a table states it, or else by their likeness."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.text import read_table, read_text
from skyspeck.datasets.folders import Folders, above
from skyspeck.datasets.labelled_image import LabelledImage, rough_grey
from skyspeck.sources.names import IMAGE_SUFFIXES

SIDE = 24
LENGTH = SIDE * SIDE
FAINTEST_DETAIL = 0.75
"""Detail below this, in 8-bit levels, is noise, banding or a sensor's fixed pattern."""
LEAST_DETAILED_SHARE = 0.2
"""A drone, a horizon or a burnt-in clock covers less, and looks alike in unrelated pictures."""
LEAST_LIKENESS = 0.6
"""Pictures of different scenes stay below 0.45."""
ROUNDS, KEY_BITS, NEIGHBOURS = 32, 24, 3
SCENE_TABLE = "images.csv"
SCENE_COLUMN = re.compile(r'(^|[,;\t])[ "]*scene[ "]*([,;\t]|$)', re.IGNORECASE | re.MULTILINE)
ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")
"""Roboflow's augmented copies of a picture differ only in the hash."""


def fingerprint(grey: Array) -> Array:
    """A unit vector of coarse detail. That of a plain picture matches only its exact copy."""
    small = cv2.resize(grey.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    if grey.dtype != np.uint8:
        small = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
    # A difference along both axes at once is blind to level edges, borders and smooth shading.
    detail = cv2.Sobel(cv2.Sobel(small, -1, 2, 0, ksize=1), -1, 0, 2, ksize=1).ravel() / 4
    if np.mean(np.abs(detail) > FAINTEST_DETAIL) < LEAST_DETAILED_SHARE:
        if grey.min() == grey.max():
            return np.zeros(LENGTH, np.float32)
        detail = np.random.default_rng(zlib.crc32(grey.tobytes())).normal(size=LENGTH)
    # Evened out, so that no few strong cells decide.
    evened = np.tanh(detail / (2 * FAINTEST_DETAIL)).astype(np.float32)
    unit: Array = evened / np.linalg.norm(evened)
    return unit


def near_copies(ones: Array, others: Array) -> Array:
    """Pairs of indices into two stacks of fingerprints: of many copies of one picture, a few.

    Each round sorts by the signs of random projections, which brings alike pictures together, and
    compares neighbours only.
    """
    pairs = [np.empty((0, 2), np.int64)]
    random, bits = np.random.default_rng(0), 1 << np.arange(KEY_BITS)
    for _ in range(ROUNDS if len(ones) and len(others) else 0):
        planes = random.normal(size=(LENGTH, KEY_BITS)).astype(np.float32)
        keys = (others @ planes > 0) @ bits
        order = np.argsort(keys)
        places = np.searchsorted(keys[order], (ones @ planes > 0) @ bits)
        for step in range(-NEIGHBOURS, NEIGHBOURS):
            partners = order[np.clip(places + step, 0, len(others) - 1)]
            alike = np.flatnonzero(np.einsum("ij,ij->i", ones, others[partners]) > LEAST_LIKENESS)
            pairs.append(np.column_stack([alike, partners[alike]]))
    return np.unique(np.concatenate(pairs), axis=0)


def stated_scenes(root: Path, folders: Folders) -> dict[str, str]:
    """Each picture's scene by its lower-case stem, from a table in the root or the folder above."""
    tables = (folders.find(folder, SCENE_TABLE) for folder in (root, *above(root, 1)))
    table = next(filter(None, tables), None)
    if table is None or not SCENE_COLUMN.search(read_text(table)):
        return {}
    return {_stem(row["image"]): row["scene"] for _, row in read_table(table, ("image", "scene"))}


def scene_names(stills: Sequence[LabelledImage]) -> list[str]:
    """Each still's stated scene or, failing one, the first picture of its group of near copies."""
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
