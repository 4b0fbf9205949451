"""Kernels compile, and SciPy loads, on first need, which would cost a camera real frames."""

from importlib import import_module

from skyspeck import simulation
from skyspeck.pipeline.camera import CameraPipeline
from skyspeck.pipeline.head_start import compile_later_kernels
from skyspeck.pipeline.masks import IgnoredArea

FRAMES = 20


def warm_up(pipeline: CameraPipeline) -> None:
    import_module("scipy.optimize")
    scene = simulation.thermal_scene if pipeline.sensor == "thermal" else simulation.colour_scene
    ignored, pipeline.ignored = pipeline.ignored, IgnoredArea()  # It may not fit this picture.
    for frame, _ in scene(frames=FRAMES, size_wh=(192, 160)):
        pipeline.update(frame)
    compile_later_kernels()  # The scene may not have needed them all.
    pipeline.ignored = ignored
    pipeline.reset()
