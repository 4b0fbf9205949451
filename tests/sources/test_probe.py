import cv2
import numpy as np
import pytest
from PIL import Image

from skyspeck import InputError
from skyspeck.simulation import colour_scene, thermal_scene
from skyspeck.sources import find_sources
from skyspeck.sources.probe import choose_sensor
from skyspeck.sources.series import is_sequence

GREY = next(thermal_scene()).frame.pixels
COLOUR = next(colour_scene(size_wh=(320, 256))).frame.pixels
GREY_RGB = np.dstack([GREY] * 3)


def false_colour(palette):
    return cv2.applyColorMap(cv2.normalize(GREY, None, 0, 255, cv2.NORM_MINMAX), palette)[..., ::-1]


def inset(rgb, rows, columns, colours):
    rgb = rgb.copy()
    rgb[rows, columns] = colours
    return rgb


def with_chroma_noise(rgb):
    noise = np.random.default_rng(0).normal(0, (0, 2.5, 2.5), rgb.shape)
    noisy = np.uint8((cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb) + noise).round().clip(0, 255))
    return cv2.cvtColor(noisy, cv2.COLOR_YCrCb2RGB)


STRETCHED = np.dstack([cv2.equalizeHist(GREY) // 5 * 4 + 20] * 3)
"""With the contrast that a thermal camera's automatic gain gives."""
OVERCAST = GREY_RGB // 8 + 170
BOTTOM, ACROSS = slice(-30, None), slice(None)


@pytest.mark.parametrize(
    ("pictures", "sensor"),
    [
        pytest.param([GREY], "thermal", id="grey"),
        pytest.param([GREY_RGB + np.uint8([3, 0, 1])], "thermal", id="tinted"),
        pytest.param([false_colour(cv2.COLORMAP_INFERNO)], "thermal", id="ironbow"),
        pytest.param([false_colour(cv2.COLORMAP_JET)], "thermal", id="rainbow"),
        pytest.param([cv2.resize(GREY, (1920, 1080)) * np.uint16(9)], "thermal", id="large, deep"),
        pytest.param([cv2.resize(GREY, (1920, 1080))], "thermal", id="enlarged"),
        pytest.param([np.tile(GREY, (5, 6))[:1080]], "visible", id="night mode"),
        pytest.param([inset(STRETCHED, BOTTOM, ACROSS, (20, 60, 160))], "thermal", id="status bar"),
        pytest.param(
            [inset(STRETCHED, slice(86), slice(107), COLOUR[::3, ::3])], "thermal", id="inset"
        ),
        pytest.param([with_chroma_noise(STRETCHED)], "thermal", id="chroma noise"),
        pytest.param([STRETCHED + np.uint8([0, 3, 12])], "thermal", id="strong tint"),
        pytest.param([np.uint8(STRETCHED * (0.92, 1, 1.08))], "thermal", id="white balance"),
        pytest.param([np.uint8(STRETCHED // 2 * (0.85, 1, 1.15))], "thermal", id="dim, tinted"),
        pytest.param([np.uint8(255 * (STRETCHED / 255) ** (1.12, 1, 0.9))], "thermal", id="gamma"),
        pytest.param([inset(OVERCAST, BOTTOM, ACROSS, (60, 90, 50))], "visible", id="overcast"),
        pytest.param([OVERCAST + np.uint8([0, 3, 12])], "visible", id="bluish overcast"),
        pytest.param([COLOUR // 4], "visible", id="dusk"),
        pytest.param([COLOUR], "visible", id="colour"),
        pytest.param([COLOUR // 6 + 100], "visible", id="fog"),
        pytest.param([np.full_like(COLOUR, (40, 100, 200))], "visible", id="deep blue sky"),
        pytest.param([COLOUR * 0, COLOUR], "visible", id="opens on black"),
        pytest.param([GREY, COLOUR, COLOUR], "visible", id="one grey still among others"),
        pytest.param([GREY] * 3, "thermal", id="grey frames"),
        pytest.param([GREY, GREY // 4 * 3 + 60] * 2, "thermal", id="flickering gain"),
        pytest.param([GREY, GREY[::-1], GREY], "visible", id="grey stills of other scenes"),
        pytest.param(np.uint16([GREY, GREY[::-1], GREY]) * 9, "thermal", id="deep stills"),
    ],
)
def test_the_sensor_is_told_from_the_picture(tmp_path, write_images, pictures, sensor):
    (source,) = find_sources([write_images(tmp_path, pictures)])
    assert choose_sensor(source).sensor == sensor


@pytest.mark.parametrize(
    "pictures",
    [
        pytest.param([COLOUR, GREY] * 6, id="in turn"),
        pytest.param([GREY, COLOUR, COLOUR] * 5, id="one in three"),
        pytest.param([GREY, GREY, COLOUR] * 3, id="mostly thermal"),
        pytest.param([COLOUR[::2, ::2]] * 40 + [GREY[:100]] * 3, id="a few at the end"),
        pytest.param([COLOUR, false_colour(cv2.COLORMAP_JET)], id="one pair"),
    ],
)
def test_two_sensors_that_cannot_be_parted_are_refused(tmp_path, write_images, pictures):
    (source,) = find_sources([write_images(tmp_path, pictures)])
    with pytest.raises(InputError, match="give each sensor its own folder"):
        choose_sensor(source)


@pytest.mark.parametrize(
    ("opening", "rest", "sensor", "warns"),
    [
        pytest.param(COLOUR, STRETCHED, "thermal", True, id="the colour camera first"),
        pytest.param(STRETCHED, COLOUR, "visible", True, id="a grey title first"),
        pytest.param(COLOUR, OVERCAST, "visible", False, id="turns to an overcast sky"),
    ],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_a_video_file_is_judged_by_most_of_it(
    tmp_path, write_video, caplog, name, opening, rest, sensor, warns
):
    path = write_video(tmp_path / name, [opening] * 5 + [rest] * 115, "libx264")
    assert choose_sensor(*find_sources([path])).sensor == sensor
    assert ("is in part" in caplog.text) == warns


def test_plain_skies_of_other_brightness_are_no_flickering_sequence(tmp_path, write_images, noise):
    slope = np.arange(64, dtype=np.uint8)[:, None]
    skies = [slope + noise(64, 64) // 64 + level for level in (60, 150, 100, 180)]
    assert choose_sensor(*find_sources([write_images(tmp_path, skies)])).sensor == "visible"


def test_one_change_of_resolution_makes_no_second_source(tmp_path, write_images):
    assert len(find_sources([write_images(tmp_path, [GREY] * 10 + [GREY[:100]] * 10)])) == 1


def test_deep_grey_is_told_from_the_header_so_that_a_panorama_is_not_read_twice(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.uint16(GREY))
    (tmp_path / "a.png").write_bytes((tmp_path / "a.png").read_bytes()[:200])
    assert choose_sensor(*find_sources([tmp_path])).sensor == "thermal"


@pytest.mark.parametrize(
    ("seeds", "numbers", "expected"),
    [
        pytest.param([0] * 10, range(10), True, id="frames"),
        pytest.param([0] * 3, range(3), False, id="too few"),
        pytest.param(range(10), range(10), False, id="other scenes"),
        pytest.param([0] * 10, [1, 2, 5, 6, 7, 19, 20, 24, 25, 40], False, id="picked frames"),
    ],
)
def test_stills_are_told_from_a_sequence(tmp_path, write_images, seeds, numbers, expected):
    pictures = [next(colour_scene(size_wh=(160, 120), seed=seed)).frame.pixels for seed in seeds]
    (source,) = find_sources([write_images(tmp_path, pictures, [f"{n}.png" for n in numbers])])
    assert is_sequence(source.images) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (lambda n: f"cam_20240501_{10 + n // 60}{n % 60:02}00", False),
        (lambda n: f"2024-05-01 {10 + n // 60}.{n % 60:02}", False),
        (lambda n: f"image24-05-01_10-{n // 60:02}-{n % 60:02}_{n}", False),
        (lambda n: f"{1714568398 + 5 * n}", False),
        (lambda n: f"{1714568398000 + 33 * n}", True),
        (lambda n: f"20240501_103500_{n}", True),
        (lambda n: f"20240501_{n:06}", True),
    ],
    ids=["minutes", "no seconds", "clock", "unix", "unix ms", "start time", "date and number"],
)
def test_images_named_seconds_apart_are_stills(tmp_path, write_images, name, expected):
    write_images(tmp_path, [COLOUR[::8, ::8]] * 90, [f"{name(n)}.png" for n in range(90)])
    assert is_sequence(find_sources([tmp_path])[0].images) == expected


@pytest.mark.parametrize(("seconds", "expected"), [(5, False), (0.1, True)])
def test_numbered_images_are_timed_by_their_exif(tmp_path, seconds, expected):
    for number in range(10):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2024:05:01 10:35:{int(number * seconds):02}"
        Image.fromarray(COLOUR).save(tmp_path / f"IMG_{number:04}.JPG", exif=exif)
    assert is_sequence(find_sources([tmp_path])[0].images) == expected


@pytest.mark.parametrize(
    ("split", "sensor", "sequence"),
    [
        ("daub/val", "thermal", True),
        ("anti-uav410/val", "thermal", True),
        ("halmstad-thermal/val", "thermal", True),
        ("halmstad-visible/val", "visible", True),
        ("halmstad-visible/train", "visible", True),
        ("dut/val/img", "visible", False),
        ("dut/train/img", "visible", False),
        ("as-published/daub", "thermal", True),
    ],
)
def test_real_footage_is_told_apart(data, split, sensor, sequence):
    verdicts = {
        (choose_sensor(s).sensor, is_sequence(s.images)) for s in find_sources([data / split])
    }
    assert verdicts == {(sensor, sequence)}


@pytest.mark.parametrize(
    "name", ["00063", "00197", "00259", "00293", "00341", "00362", "00453", "01541", "01798"]
)
def test_a_dull_warm_or_deep_blue_day_is_no_palette_or_tint(data, name):
    (source,) = find_sources(data.glob(f"dut/*/img/{name}.jpg"))
    assert choose_sensor(source).sensor == "visible"


@pytest.mark.parametrize(("name", "level"), [("005", 35), ("008", None), ("012", None)])
def test_a_town_under_street_lamps_is_no_palette(data, write_video, tmp_path, name, level):
    rgb = np.asarray(Image.open(data / f"backgrounds/webcam-{name}.jpg").resize((800, 458)))
    night = np.uint8(rgb * (level / rgb.mean() if level else 1))
    path = write_video(tmp_path / "night.mp4", [night] * 3, "libx264")
    assert choose_sensor(*find_sources([path])).sensor == "visible"


@pytest.mark.parametrize(("blur", "warns"), [(0.1, True), (25, False)])
def test_two_sensors_are_suspected_only_across_a_seam(tmp_path, write_images, caplog, blur, warns):
    """Grey paving under a coloured sky passes for thermal by its colours alone."""
    share = cv2.GaussianBlur(np.repeat([0.0, 1.0], len(GREY)), (0, 0), blur).reshape(-1, 1, 1)
    above, below = (np.vstack([x, x[::-1]]) for x in (COLOUR, STRETCHED))
    picture = np.uint8(above * (1 - share) + below * share + 0.5)
    choose_sensor(*find_sources([write_images(tmp_path, [picture])]))
    assert ("looks thermal at the bottom" in caplog.text) == warns
