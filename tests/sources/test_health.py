import cv2
import numpy as np
import pytest

from skyspeck.core.frames import CameraMotion, Frame
from skyspeck.prepare.health import PictureMonitor

RANDOM = np.random.default_rng(0)


def texture(sigma):
    field = cv2.GaussianBlur(RANDOM.normal(size=(120, 160)), (0, 0), sigma)
    return field / field.std()


SKY = np.linspace(110, 150, 120)[:, None] + np.zeros(160)
SCENE = SKY + (20 * texture(6) + 14 * texture(1.5)) * (np.arange(120) > 60)[:, None]


def filmed(scene, form="grey"):
    noisy = scene + RANDOM.normal(0, 1.5, scene.shape)
    if form == "deep":
        return np.clip(noisy * 64, 0, 255 * 64).astype(np.uint16)
    grey = np.clip(noisy, 0, 255).astype(np.uint8)
    return np.dstack([grey] * 3) if form == "colour" else grey


def verdicts(picture_at, seconds=40, motion=None):
    monitor = PictureMonitor()
    return [monitor.update(Frame(picture_at(t), t, float(t)), motion) for t in range(seconds)]


@pytest.mark.parametrize("form", ["grey", "deep", "colour"])
@pytest.mark.parametrize("reason", ["frozen", "black", "white", "covered", "blurred"])
def test_a_blind_spell_is_named_with_its_start_and_ends(reason, form):
    held = filmed(SCENE, form)
    faults = {
        "black": SKY - 200,
        "white": SKY + 200,
        "covered": SKY.T[:120].repeat(2, axis=1)[:, :160] - 50,
        "blurred": cv2.GaussianBlur(SCENE, (0, 0), 4),
    }

    def picture_at(time):
        if not 10 <= time < 35:
            return filmed(SCENE, form)
        return held if reason == "frozen" else filmed(faults[reason], form)

    told = verdicts(picture_at)
    assert set(told[:15] + told[37:]) == {""}
    assert set(told[23:35]) == {reason} and set(told) == {"", reason}
    assert told[30].since == 9


def test_a_freeze_shows_under_a_running_clock_and_through_key_frames():
    coded = [filmed(SCENE) for _ in range(5)]

    def picture_at(time):
        picture = filmed(SCENE) if time < 10 else coded[(time - 4) // 9].copy()
        picture[2:10, 2:30] = RANDOM.integers(0, 255, (8, 28))
        return picture

    assert set(verdicts(picture_at)[23:]) == {"frozen"}


@pytest.mark.parametrize("seconds_apart", [2, 4, 10])
def test_a_calm_scene_that_changes_only_at_key_frames_is_well(seconds_apart):
    key_frames = [filmed(SCENE) for _ in range(30)]
    assert not any(verdicts(lambda time: key_frames[time // seconds_apart], 60))


def test_an_empty_sky_nightfall_and_a_shutter_are_well():
    assert not any(verdicts(lambda _: filmed(SKY)))
    assert not any(verdicts(lambda time: filmed(SCENE * max(1 - time / 40, 0.04)), 80))
    shutter = filmed(SKY)
    assert not any(verdicts(lambda t: shutter if 9 < t < 14 else filmed(SCENE + 30 * (t > 9))))


def test_a_camera_that_turns_to_the_sky_is_well():
    tall = np.vstack([SKY, SCENE])
    tilting = verdicts(
        lambda t: filmed(tall[max(120 - 20 * t, 0) :][:120]), 30, CameraMotion(0, 20)
    )
    assert not any(tilting)


@pytest.mark.parametrize("seconds", [1, 6])
def test_a_title_or_a_broken_first_picture_is_not_taken_for_the_usual_one(seconds):
    title = filmed(128 + 127 * np.sign(texture(2)))
    plain = SKY + 10 * texture(3)
    told = verdicts(lambda t: title if t < seconds else filmed(plain if t < 25 else SKY - 50))
    assert not any(told[:25]) and told[-1] == "covered"


def test_a_recording_that_is_played_in_a_loop_is_not_frozen():
    loop = [filmed(SCENE) for _ in range(8)]
    for second, picture in enumerate(loop):
        picture[20:24, 10 + 16 * second : 14 + 16 * second] = 220
    assert set(verdicts(lambda time: loop[time % 8], seconds=60)) == {""}


def test_a_calm_loop_is_not_frozen():
    """Heavily compressed, it changes only at key frames, and each of them comes round again."""
    key_frames = [filmed(SCENE) for _ in range(10)]
    assert not any(verdicts(lambda time: key_frames[time % 10], seconds=90))


@pytest.mark.parametrize(("speed", "expected"), [(25, ""), (0, "covered")])
def test_a_bare_sky_in_which_something_flies_is_no_cover(speed, expected):
    def picture_at(time):
        picture = (SCENE if time < 10 else SKY).copy()
        picture[22:28, 5 + speed * time % 150 :][:, :6] -= 100 * (time >= 10)
        return filmed(picture)

    assert set(verdicts(picture_at)[20:]) == {expected}


def watched(picture_at, seconds=15, memory=None):
    monitor = PictureMonitor()
    if memory:
        monitor.resume(memory)
    told = [monitor.update(Frame(picture_at(t), t, float(t)), None) for t in range(seconds)]
    return monitor, told[-1]


def test_scenery_that_has_gone_during_a_break_is_a_cover_but_a_cloud_is_not():
    scenery = watched(lambda _: filmed(SCENE))[0].memory()
    assert watched(lambda _: filmed(SKY - 50), memory=scenery)[1] == "covered"
    assert watched(lambda _: filmed(SCENE / 2), memory=scenery)[1] == ""
    clouds = watched(lambda t: filmed(np.roll(SCENE, 2 * t, axis=1)))[0].memory()
    assert watched(lambda _: filmed(SKY), memory=clouds)[1] == ""


def test_the_memory_has_nothing_of_a_private_area_and_still_tells_a_cover():
    private = np.zeros(SCENE.shape, bool)
    private[70:111, 33:72] = True
    pictures = (np.uint8(np.where(private, home, SCENE)) for home in (SCENE, SCENE[::-1, ::-1]))
    one, other = (watched(lambda _, x=x: x)[0].memory(private) for x in pictures)
    assert one["usual"][0] == other["usual"][0]
    assert watched(lambda _: filmed(SKY - 50), memory=one)[1] == "covered"
    assert watched(lambda _: filmed(SCENE), memory=one)[1] == ""
