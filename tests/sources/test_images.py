import struct
import subprocess
import sys
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from skyspeck.core.errors import InputError
from skyspeck.sources import read_frames, read_image


@pytest.fixture
def deep():
    pixels = np.full((33, 61), 7000, np.uint16)
    pixels[10, 21] = 7040
    return pixels


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_16_bits_are_kept(tmp_path, deep, name):
    Image.fromarray(deep).save(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name, colour=False), deep)


def test_big_endian_tiff_comes_in_native_order(tmp_path, deep):
    Image.fromarray(deep.astype(">u2")).save(tmp_path / "a.tif")
    pixels = read_image(tmp_path / "a.tif", colour=False)
    assert pixels.dtype == np.uint16 and np.array_equal(pixels, deep)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_16_bit_grey_stored_as_rgb_keeps_its_depth(tmp_path, deep, name):
    cv2.imwrite(str(tmp_path / name), np.dstack([deep] * 3))
    assert np.array_equal(read_image(tmp_path / name, colour=False), deep)


def test_a_faint_target_in_16_bits_shows_in_colour(tmp_path, deep):
    Image.fromarray(deep).save(tmp_path / "a.png")
    rgb = read_image(tmp_path / "a.png")
    assert rgb[10, 21].tolist() == [255] * 3 and rgb[0, 0].tolist() == [0] * 3


def test_unknown_temperatures_take_the_usual_level(tmp_path):
    celsius = np.full((8, 8), 21.5, np.float32)
    celsius[0, 0], celsius[4, 4] = np.nan, 22.25
    Image.fromarray(celsius).save(tmp_path / "a.tif")
    pixels = read_image(tmp_path / "a.tif", colour=False)
    assert (pixels.dtype, pixels[0, 0], pixels[4, 4]) == (np.float32, 21.5, 22.25)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "P"])
def test_grey_is_the_same_however_it_is_stored(tmp_path, noise, mode):
    grey = noise(33, 61)
    Image.fromarray(grey).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png", colour=False), grey)
    assert np.array_equal(read_image(tmp_path / "a.png"), np.dstack([grey] * 3))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_orientation_is_applied(tmp_path, name):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16, 0] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # To be turned clockwise.
    Image.fromarray(stored).save(tmp_path / name, exif=exif)
    upright = read_image(tmp_path / name)
    assert upright.shape == (64, 32, 3)
    assert upright[4, -4].tolist() == pytest.approx([255, 0, 0], abs=4)


@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "CMYK"), ("a.avif", "RGB"), ("a.jp2", "RGB")])
def test_other_codings_of_colour_come_as_rgb(tmp_path, name, mode):
    Image.new("RGB", (32, 32), (200, 90, 30)).convert(mode).save(tmp_path / name)
    (frame,) = read_frames(tmp_path)
    assert frame.pixels[16, 16].tolist() == pytest.approx([200, 90, 30], abs=4)


def test_the_previews_in_a_jpeg_or_a_tiff_are_no_frames(tmp_path):
    picture, preview = Image.new("RGB", (64, 48)), Image.new("RGB", (16, 12))
    picture.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview])
    preview = preview.copy()
    preview.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    picture.save(tmp_path / "b.tif", save_all=True, append_images=[preview])
    assert [frame.size_wh for frame in read_frames(tmp_path)] == [(64, 48)] * 2


def test_a_14_bit_pgm_keeps_its_counts(tmp_path, deep):
    (tmp_path / "a.pgm").write_bytes(b"P5 61 33 16383\n" + deep.astype(">u2").tobytes())
    assert np.array_equal(read_image(tmp_path / "a.pgm", colour=False), deep)


@pytest.mark.parametrize("order", "<>")
def test_a_panorama_is_read_without_spare_copies(tmp_path, order):
    panorama = np.add.outer(np.arange(1001), np.arange(24_000)).astype(f"{order}u2")
    Image.fromarray(panorama).save(tmp_path / "a.tif")
    tracemalloc.start()
    pixels = read_image(tmp_path / "a.tif", colour=False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.array_equal(pixels, panorama) and peak < 1.5 * panorama.nbytes


def test_video_needs_no_pillow():
    program = "import sys, skyspeck.sources.probe; print(*sys.modules)"
    assert "PIL" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_tiff_pages_are_frames(tmp_path, deep):
    first, *rest = (Image.fromarray(deep + page) for page in range(3))
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    frames = list(read_frames(tmp_path / "a.tif", colour=False, fps=10))
    assert [(f.index, f.time, f.pixels[0, 0]) for f in frames] == [
        (0, 0.0, 7000),
        (1, 0.1, 7001),
        (2, 0.2, 7002),
    ]


@pytest.mark.parametrize("into_directory", [0, 100])
@pytest.mark.filterwarnings("ignore::UserWarning")  # As the reader does.
def test_a_truncated_stack_gives_its_whole_pages_and_is_named(tmp_path, noise, into_directory):
    path, pictures = tmp_path / "a.tif", noise(5, 32, 32)
    first, *rest = map(Image.fromarray, pictures)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")
    with Image.open(path) as stack:
        stack.seek(3)
        end = stack.tag_v2.offset + into_directory
    path.write_bytes(path.read_bytes()[:end])
    frames = read_frames(path, colour=False)
    assert np.array_equal([next(frames).pixels for _ in range(3)], pictures[:3])
    with pytest.raises(InputError, match="cut short"):
        next(frames)


@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "empty"), (10, "damaged|not a readable"), (2000, "cut short")]
)
def test_a_truncated_jpeg_is_named(tmp_path, noise, kept, cause):
    path = tmp_path / "a.jpg"
    Image.fromarray(noise(96, 96, 3)).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=rf"a\.jpg: .*({cause})"):
        read_image(path)


@pytest.mark.parametrize(
    ("side", "cause"),
    [(100_000, "160 megapixels"), (13_000, "160 megapixels"), (11_000, "cut short")],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")  # As the reader does.
def test_the_size_limit_lies_above_120_megapixels(tmp_path, noise, side, cause):
    path = tmp_path / "a.png"
    Image.fromarray(noise(4, 4)).save(path)
    png = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    path.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:45])
    with pytest.raises(InputError, match=cause):
        read_image(path)
