"""The pictures that leave a site: its streams, and what privacy masks keep out of all of them."""

import base64
import io
from itertools import islice

import av
import numpy as np
import pytest
from live_rig import wait_for
from PIL import Image

from skyspeck.core.errors import InputError
from skyspeck.live.cameras.worker.pictures import PictureMaker
from skyspeck.live.config.site_file import read_site
from skyspeck.outputs.files.style import colour_of
from skyspeck.sources import read_frames

HOMES = [[[0, 0.4], [1, 0.4], [1, 1], [0, 1]]]
TOKEN, STREAM_TOKEN = "a token of some length", "only-for-the-streams"
STREAM = "api/cameras/north/stream.mjpg"
HEAD = "{ url = 'http://127.0.0.1:1', tilt_range = [-90, 90], zoom = 10 }"
FOOTAGE = {
    "h264": {"name": "a.mp4", "codec": "libx264"},
    "upside down": {"name": "a.mp4", "codec": "libx264", "rotation": 180},
    "mjpeg": {"name": "a.avi", "codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "y16": {"name": "a.nut", "codec": "rawvideo", "pix_fmt": "gray16le"},
}


@pytest.fixture
def street(write_video, tmp_path):
    """A drone flies just above striped homes, which fill the picture from row 28 down."""

    def make(name, rotation=0, **coding):
        is_deep = coding.get("pix_fmt") == "gray16le"
        pictures = np.full((50, 64, 80), 7000 if is_deep else 100, np.uint16 if is_deep else "u1")
        pictures[:, 28:, np.arange(80) // 4 % 2 == 0] -= 60
        for n in range(10, 50):
            pictures[n, 18:22, 6 + n : 10 + n] += 140
        stored = np.rot90(pictures, rotation // 90, (1, 2)).copy()
        return write_video(tmp_path / name, stored, rotation=rotation, **coding)

    return make


def opened(picture):
    if isinstance(picture, str):
        picture = base64.b64decode(picture.partition(",")[2])
    return np.array(Image.open(io.BytesIO(picture)))


def stripes(pixels, rows=(0.45, 1), columns=1):
    """How much the columns differ, where the homes are."""
    height, width = pixels.shape[:2]
    part = pixels[int(rows[0] * height) : int(rows[1] * height), : int(columns * width)]
    return np.median(part.reshape(len(part), part.shape[1], -1)[..., 0].std(axis=1))


@pytest.mark.parametrize(("kind", "masks"), [*((x, HOMES) for x in FOOTAGE), ("h264", [])])
def test_what_is_masked_is_in_no_picture_and_a_drone_above_it_is_found(
    kind, masks, supervisor_of, street
):
    camera = {"source": street(**FOOTAGE[kind]), "privacy": masks, "loop": True}
    supervisor = supervisor_of(camera, more="clips.after = 1")
    alert = wait_for(lambda: supervisor.events("alert"))[0]
    assert alert["box"]["y"] == pytest.approx(18, abs=0.5)

    def view_of_drone():
        view = supervisor.web.get("api/cameras/north/view").json()
        return view.get("tracks") and view

    view, folder = wait_for(view_of_drone), supervisor.archive.folder(alert["id"])
    with av.open(supervisor.url + STREAM) as stream:
        streamed = next(stream.decode()).to_ndarray(format="rgb24")
    wait_for(lambda: folder.clip.exists() and not folder.originals())
    clips = [list(read_frames(x, colour=False)) for x in folder.path.glob("*.m*")]
    close_ups = opened(folder.close_up.read_bytes()), opened(view["tracks"][0]["close_up"])
    shown = [
        stripes(opened(view["picture"])),
        *(stripes(x, columns=0.8) for x in (streamed, opened(folder.snapshot.read_bytes()))),
        *(stripes(x, rows=(0.86, 1)) for x in close_ups),
        *(stripes(frame.pixels) for clip in clips for frame in clip),
    ]
    assert max(shown) < 2 if masks else min(shown) > 20

    assert len(clips) == 1 + (kind == "y16") and len(clips[0]) >= 10 + 23
    pictures = {round(frame.time, 2): frame.pixels[:24] for frame in clips[0]}
    for seconds, _, _, x, _, w, _ in folder.read_tracks()["rows"][:20]:
        sky = pictures[round(seconds, 2)].astype(int)
        spot = np.argwhere(sky > (sky.max() + np.median(sky)) / 2)[:, 1].mean() + 0.5
        assert 80 * (x + w / 2) == pytest.approx(spot, abs=0.6)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("privacy = [[[0, 0], [0.5, 0.5], [1, 1]]]", "would hide nothing"),
        ("privacy = [[[0, 0], [640, 0], [0, 512]]]", "corners are shares"),
        (f"privacy = {HOMES}\nptz = {HEAD}", "set them in the camera"),
    ],
)
def test_a_mask_that_would_not_hold_is_refused(site_file, keys, complaint):
    path = site_file({"source": "/dev/video99"})
    path.write_text(path.read_text() + keys)
    with pytest.raises(InputError, match=complaint):
        read_site(path)


def test_a_stream_shows_the_tracks_has_its_own_token_and_costs_nothing_unwatched(
    supervisor_of, spot_clip, monkeypatch, tmp_path
):
    drawn, draw = [], PictureMaker.shown
    monkeypatch.setattr(PictureMaker, "shown", lambda *x: drawn.append(1) or draw(*x))
    tokens = f"token = '{TOKEN}'\nstream_token = '{STREAM_TOKEN}'"
    supervisor = supervisor_of({"source": spot_clip(shown=range(60)), "loop": True}, console=tokens)
    web, login, camera = supervisor.web, ("video", STREAM_TOKEN), supervisor.cameras["north"]
    wait_for(lambda: camera.view and camera.view.tracks)
    for wrong in None, ("video", "wrong"), ("video", TOKEN):
        refusal = web.get(STREAM, auth=wrong)
        assert (refusal.status_code, refusal.headers["WWW-Authenticate"][:5]) == (401, "Basic")
    assert web.get("api/cameras/north/picture.jpg", auth=login).status_code == 401
    assert web.get(f"{STREAM}?fps=0", auth=login).status_code == 422
    assert not drawn

    with av.open(supervisor.url.replace("//", f"//video:{STREAM_TOKEN}@") + STREAM) as stream:
        first, *_, last = (x.to_ndarray(format="rgb24") for x in islice(stream.decode(), 4))
    is_ring = np.abs(last[:, :960] - np.array(colour_of("drone"))).max(axis=2) < 60
    assert is_ring[200:330].sum() > 100 and not is_ring[400:].any() and (first != last).any()

    def drawn_within(frames):
        before, examined = len(drawn), camera.statistics.examined
        wait_for(lambda: camera.statistics.examined > examined + frames)
        return len(drawn) - before

    wait_for(lambda: drawn_within(15) == 0, 30)

    with web.stream("GET", STREAM, auth=login) as reply:
        site = tmp_path / "site.toml"
        site.write_text(site.read_text().replace(STREAM_TOKEN, "another-secret-altogether"))
        supervisor.reload()
        assert reply.read().startswith(b"--picture")  # It has ended.
