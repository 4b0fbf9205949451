"""A decoded video picture as an upright array."""

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.stream import VideoStream

from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_grey, as_rgb
from skyspeck.prepare.palettes import FAINTEST_RED, PaletteDecoder

CHROMA_ROWS = 200
INFIRAY_SIZES = (256, 384), (384, 576), (640, 1024)


def pixels_of(picture: av.VideoFrame, colour: bool | None, palette: PaletteDecoder) -> Array:
    """See `Source.frames` for `colour`."""
    if (halves := _picture_over_counts(picture)) is not None:
        counts = halves if colour is None else halves[len(halves) // 2 :]
        return as_rgb(counts) if colour else counts
    layout = picture.format
    bits = layout.components[0].bits
    deep_grey = bits > 8 and len(layout.components) == 1
    if _has_luma_plane(layout) and (deep_grey or not colour):
        pixels = _luma_plane(picture)
    elif layout.name.startswith("grayf32"):
        pixels = picture.to_ndarray(format="grayf32le")
    else:
        pixels = picture.to_ndarray(format="rgb48le" if bits > 8 and not colour else "rgb24")
    if not colour and bits == 8 and (pixels.ndim == 3 or _has_colour(picture)):
        rgb = pixels if pixels.ndim == 3 else picture.to_ndarray(format="rgb24")
        if colour is None:
            return _upright(rgb, picture)
        pixels = palette.levels(rgb, as_grey(pixels))
    pixels = _upright(pixels, picture)
    return as_rgb(pixels) if colour else as_grey(pixels)


def pixel_aspect_of(stream: VideoStream, picture: av.VideoFrame) -> float:
    """A pixel's width over its height, once the picture is upright."""
    aspect = float(stream.sample_aspect_ratio or 1)
    is_turned = aspect != 1 and len(_upright(np.empty((1, 2)), picture)) == 2
    return 1 / aspect if is_turned else aspect


def _picture_over_counts(picture: av.VideoFrame) -> Array | None:
    """InfiRay's cores send their 16-bit counts below the picture, as if they were YUYV.

    The high bytes land in U and V, which then differ no more than neighbours do.
    """
    size = picture.width, picture.height
    if size not in INFIRAY_SIZES or not picture.format.name.endswith(("yuyv422", "422p")):
        return None
    pairs = picture.to_ndarray(format="yuyv422")
    above, below = np.split(pairs, 2)
    high = below[::8, :, 1].astype(int)
    u_to_v, u_to_u = np.abs(np.diff(high)).mean(), np.abs(high[:, 2:] - high[:, :-2]).mean()
    if u_to_v > 2 * u_to_u + 0.5 or np.abs(high - 128).mean() < 2:
        return None
    return np.vstack([above[..., 0], np.ascontiguousarray(below).view("<u2")[..., 0]])


def _upright(pixels: Array, picture: av.VideoFrame) -> Array:
    """Turns the pixels by the picture's display matrix, which may mirror them as well."""
    # `picture.side_data` would make a cycle, which keeps the picture until the next collection.
    matrix = SideDataContainer(picture).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return pixels
    (x_of_x, y_of_x), (x_of_y, y_of_y) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]
    if abs(x_of_y) > abs(x_of_x):
        pixels, x_of_x, y_of_y = pixels.swapaxes(0, 1), x_of_y, y_of_x
    return pixels[:: -1 if y_of_y < 0 else 1, :: -1 if x_of_x < 0 else 1]


def _has_colour(picture: av.VideoFrame) -> bool:
    """Reads the chroma planes, so that grey video is never converted. One red speck counts."""
    samples = 2 if len(picture.planes) == 2 else 1  # Hardware gives U and V in turn, as NV12.
    for plane in picture.planes[1:3]:
        shape, strides = (plane.height, samples * plane.width), (plane.line_size, 1)
        chroma = np.ndarray(shape, np.uint8, memoryview(plane), strides=strides)
        least, most, _, _ = cv2.minMaxLoc(chroma[:: 1 + plane.height // CHROMA_ROWS])
        if max(most - 128, 128 - least) > FAINTEST_RED / 2:
            return True
    return False


def _has_luma_plane(layout: av.VideoFormat) -> bool:
    first, *others = layout.components
    alone = all(other.plane != first.plane for other in others)
    return alone and 8 <= first.bits <= 16 and not (layout.is_rgb or layout.has_palette)


def _luma_plane(picture: av.VideoFrame) -> Array:
    """The decoder's own samples: converting would cost time and round off faint targets."""
    plane, layout = picture.planes[0], picture.format
    deep = ">u2" if layout.is_big_endian else "<u2"
    sample = np.dtype(deep if layout.components[0].bits > 8 else "u1")
    shape, strides = (plane.height, plane.width), (plane.line_size, sample.itemsize)
    # A copy, since the decoder predicts later frames from this memory.
    return np.ndarray(shape, sample, memoryview(plane), strides=strides).copy()
