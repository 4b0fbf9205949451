import numpy as np
import pytest

from skyspeck.core.detections import Detections


@pytest.fixture(scope="session")
def boxes():
    """Detections from rows of x, y, w, h and then, if wanted, score, label and track."""

    def make(*rows):
        rows = [(*row, *(1.0, "drone", -1)[len(row) - 4 :]) for row in rows]
        xyxy = [(x, y, x + w, y + h) for x, y, w, h, *_ in rows]
        return Detections.of(xyxy, *([row[column] for row in rows] for column in (4, 5, 6)))

    return make


@pytest.fixture
def small_set(tmp_path, write_video, write_images):
    """A video of 4 frames and a folder numbered 10, 11 and 13, with 3 drones in each."""
    root, picture = tmp_path / "set", np.full((48, 64), 90, np.uint8)
    write_video(root / "café.mkv", [picture] * 4)
    write_images(root / "hill", [picture] * 3, ["10.png", "11.png", "13.png"])
    for name, frames in ("café", (0, 1, 2)), ("hill", (10, 11, 13)):
        lines = ["frame,x,y,w,h,class", *(f"{frame},20,10,8,8,drone" for frame in frames)]
        (root / f"{name}.csv").write_text("\n".join(lines))
    return root


@pytest.fixture
def small_rows(tmp_path):
    """For `small_set`: four hits in two tracks, and one false alarm."""
    path = tmp_path / "rows.csv"
    path.write_text(
        "source,frame,time,x,y,w,h,score,label,track\n"
        "set/café.mkv,0,0.0,20.5,10,8,8,0.9,drone,1\n"
        "set/café.mkv,1,0.04,20.5,10,8,8,0.8,drone,1\n"
        "set/café.mkv,3,0.12,40.25,30,8,8,0.7,drone,\n"
        "set/hill/11.png,1,0.03,21,10,8,8,0.6,drone,1\n"
        "set/hill/13.png,2,0.1,21,10,8,8,0.5,drone,1\n",
        "utf-8",
    )
    return path
