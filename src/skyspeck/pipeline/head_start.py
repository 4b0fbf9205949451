"""Compiles the kernels that a first frame does not need, while another process compiles the rest.

It runs as a program, and calls each on blank arrays so as to wait for no other kernel.
"""

import numpy as np

from skyspeck.classification.silhouette import silhouette_of, stands_alone
from skyspeck.motion import Pyramid, register
from skyspeck.motion.bands import BANDS
from skyspeck.motion.history import History, Layer
from skyspeck.motion.innovation import innovations
from skyspeck.motion.nearby import peaks_near
from skyspeck.motion.pyramid import layout_of

SIDE = 64


def compile_later_kernels() -> None:
    layout, size = layout_of(SIDE, SIDE)
    pyramid, history = Pyramid(np.zeros(size, np.float32), layout, 1.0, 1.0), History()
    bands = np.zeros(layout[BANDS, 0], np.int16)
    history.layers = [Layer(number, pyramid, np.zeros(2), bands) for number in (1, 0)]
    register(pyramid, pyramid)
    innovations(history)
    peaks_near(history, np.zeros((1, 3)))
    stands_alone(pyramid.picture, 9.0, 9.0, 4.0)
    silhouette_of(pyramid.picture, 9.0, 9.0, 4.0, 4.0)


if __name__ == "__main__":
    compile_later_kernels()
