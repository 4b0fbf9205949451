"""Finds pictures that show the same view, without comparing every pair."""

import zlib

import cv2
import numpy as np

from skyspeck.core.frames import Array

SIDE = 24
LENGTH = SIDE * SIDE
FAINTEST_DETAIL = 0.75
"""In 8-bit grey levels. Below it lie noise, banding and a sensor's fixed pattern."""
LEAST_DETAILED_SHARE = 0.2
"""A drone, a horizon or a burnt-in clock covers less, and looks alike in unrelated pictures."""
LEAST_LIKENESS = 0.6
"""Pictures of different scenes stay below 0.45."""
ROUNDS, KEY_BITS, NEIGHBOURS = 32, 24, 3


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
