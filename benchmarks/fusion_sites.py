"""Sites for measuring fusion: the real ETH flight, and simulated ones. Tests use them too."""

import json
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pyproj import Transformer
from scipy.optimize import linear_sum_assignment

from skyspeck.core.detections import Detections
from skyspeck.core.geometry import Lens, Pose
from skyspeck.fusion.cameras import Camera
from skyspeck.fusion.recordings import Recording, Rows
from skyspeck.outputs.files.table import COLUMNS

Flight = Callable[[np.ndarray], np.ndarray]
"""East, north and up at each time."""

GHOST_M = 3.0
ORIGIN = 47.4, 8.5, 450.0
LOCAL = Transformer.from_pipeline(
    "+proj=pipeline +step +proj=axisswap +order=2,1 +step +proj=cart +ellps=WGS84 "
    "+step +proj=topocentric +ellps=WGS84 +lat_0={} +lon_0={} +h_0={}".format(*ORIGIN)
)
LENS = Lens((1280, 720), 900, 900, 640, 360, (-0.1, 0.02, 0, 0))


def geodetic(point):
    return LOCAL.transform(*point, direction="INVERSE")


def local(latitude, longitude, altitude):
    return np.stack(LOCAL.transform(latitude, longitude, altitude), axis=-1)


def rows_of(times, xy, tracks, label="drone", certainty="identified"):
    xyxy = np.hstack([xy - 4, xy + 4])
    found = Detections.of(xyxy, np.ones(len(xy)), label, tracks, certainty)
    order = np.argsort(times, kind="stable")
    return Rows(np.asarray(times)[order], found[order])


def eth_flight(shifts=(0.0,), until=np.inf):
    """Six recordings, with a copy of the flight for each shift in time, and the true flights."""
    folder = Path(os.environ["SKYSPECK_DATA"]) / "eth-flight"
    recordings = []
    for entry in json.loads((folder / "cameras.json").read_text()):
        matrix = [entry[key] for key in ("fx", "fy", "cx", "cy")]
        lens = Lens(tuple(entry["size_wh"]), *matrix, tuple(entry["distortion"]))
        pose = Pose(entry["heading"], entry["tilt"], None, entry["roll"], lens)
        place = geodetic([entry[key] for key in ("east", "north", "up")])
        table = np.loadtxt(folder / f"{entry['camera']}.csv", delimiter=",", skiprows=1)
        times = np.concatenate([table[:, 1] + shift for shift in shifts])
        tracks = np.repeat(np.arange(len(shifts)), len(table))
        xy, kept = np.tile(table[:, 2:] + 0.5, (len(shifts), 1)), (times >= 0) & (times < until)
        rows = rows_of(times[kept], xy[kept], tracks[kept])
        recordings.append(Recording(Camera(entry["camera"], pose, *place), rows, lens.size_wh))
    truth = np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1)

    def flight(shift):
        return lambda t: np.stack([np.interp(t - shift, truth[:, 0], x) for x in truth.T[1:]], -1)

    return recordings, [flight(shift) for shift in shifts]


def camera_at(name, point, towards=(0, 0, 30), roll=0.0, lens=LENS):
    east, north, up = np.subtract(towards, point)
    heading = np.degrees(np.arctan2(east, north)) % 360
    pose = Pose(heading, np.degrees(np.arctan2(up, np.hypot(east, north))), None, roll, lens)
    return Camera(name, pose, *geodetic(point))


def ring(count, radius=120.0):
    """Cameras around the origin, which look inwards."""
    angles = np.arange(count) * 2 * np.pi / max(count, 3) + 0.3
    points = np.transpose([radius * np.sin(angles), radius * np.cos(angles), 2 + angles])
    return [camera_at(f"c{n}", point, roll=n % 3 - 1.0) for n, point in enumerate(points)]


def wandering(seed, reach=(45, 45, 18), centre=(0, 0, 35)):
    """A smooth flight at about 8 m/s that never repeats."""
    random = np.random.default_rng(seed)
    pace, phase = random.uniform(0.08, 0.35, (2, 3)), random.uniform(0, 7, (2, 3))
    return lambda t: centre + np.sin(np.asarray(t)[..., None, None] * pace + phase).mean(-2) * reach


def straight(start, velocity=(0, 0, 0)):
    return lambda t: np.add(start, np.asarray(t)[..., None] * velocity)


def film(camera, flights, seconds, fps=25.0, noise_px=0.5, seed=0, **words):
    """What a camera sees: flight n is track n, for as long as it is in the picture."""
    random, lens = np.random.default_rng(seed), camera.pose.lens
    times = np.arange(random.uniform(0, 1 / fps), seconds, 1 / fps)
    offsets = np.concatenate([flight(times) for flight in flights]) - local(*camera[2:5])
    rays = offsets @ camera.pose.rotation
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]], float)
    xy = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, np.array(lens.distortion))[0]
    xy = xy[:, 0] + 0.5 + random.normal(0, noise_px, (len(rays), 2))
    seen = (rays[:, 2] > np.abs(rays[:, :2]).max(1)) & ((xy > 0) & (xy < lens.size_wh)).all(1)
    tracks = np.repeat(np.arange(len(flights)), len(times))
    rows = rows_of(np.tile(times, len(flights))[seen], xy[seen], tracks[seen], **words)
    return Recording(camera, rows, lens.size_wh)


def filmed(cameras, flights, seconds, **options):
    """At rates from 9 to 50 frames a second."""
    rates = 25, 30, 9, 50, 12.5
    return [
        film(camera, flights, seconds, **{"fps": rates[n % 5], "seed": n} | options)
        for n, camera in enumerate(cameras)
    ]


def spoiled(recording, seed, clutter=3, noise_px=1.0, break_every_s=12.0, label="drone"):
    """With pixel noise, gaps of up to 2 s after which a track has a new number, and about
    `clutter` other tracks at any time, which only this camera sees."""
    random, (times, found, _) = np.random.default_rng(seed), recording.rows
    span = times[-1] - times[0]
    tracks, kept = found.track * 10_000, np.ones(len(times), bool)
    for number in np.unique(found.track):
        for moment in times[0] + random.uniform(0, span, int(span / break_every_s)):
            is_after = (found.track == number) & (times > moment)
            tracks = tracks + is_after
            kept &= ~(is_after & (times < moment + random.uniform(0, 2)))
    parts = [(times[kept], found.centre_xy[kept], tracks[kept], ["drone"] * kept.sum())]
    for number in range(int(clutter * span / 8)):
        age = np.arange(0, random.uniform(2, 14), 0.04)[:, None]
        speed = random.choice([0, 15, 60]) * random.normal(size=2)
        xy = random.uniform(0, recording.size_wh) + speed * (age + np.sin(age + number) / 2)
        seen = ((xy > 0) & (xy < recording.size_wh)).all(1)
        when = times[0] + random.uniform(0, span) + age[seen, 0]
        parts.append((when, xy[seen], np.full(len(when), 10**7 + number), [label] * len(when)))
    times, xy, tracks, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    xy = xy + random.normal(0, noise_px, xy.shape)
    return recording._replace(rows=rows_of(times, xy, tracks, labels))


def misaimed(recording, heading=0.0, tilt=0.0, roll=None, late=0.0):
    """As a site file that is so many degrees wrong would have it, with a clock that is `late`."""
    pose = recording.camera.pose
    roll = pose.roll if roll is None else roll
    pose = pose._replace(heading=(pose.heading + heading) % 360, tilt=pose.tilt + tilt, roll=roll)
    rows = recording.rows._replace(times=recording.rows.times + late)
    return recording._replace(camera=recording.camera._replace(pose=pose), rows=rows)


def write_site(folder, recordings):
    """Writes `site.toml` and each camera's rows, and returns the `CAMERA=ROWS.csv` arguments."""
    lines, arguments = [], []
    for camera, (times, found, _), _ in recordings:
        name, pose, path = camera.name, camera.pose, folder / f"{camera.name}.csv"
        lens = ", ".join(f"{key} = {json.dumps(x)}" for key, x in pose.lens._asdict().items())
        keys = {"name": name, "source": f"rtsp://127.0.0.1/{name}", "sensor": "visible"}
        keys |= {key: getattr(camera, key) for key in ("latitude", "longitude", "altitude")}
        keys |= {key: getattr(pose, key) for key in ("heading", "tilt", "roll")}
        lines += [f"# {name}", "[[camera]]", *(f"{k} = {json.dumps(x)}" for k, x in keys.items())]
        lines += [f"lens = {{ {lens} }}", ""]
        rows = (
            f"{name}.mkv,{n},{time:.6f},{box[0]:.2f},{box[1]:.2f},8,8,1,{label},{track},{certainty}"
            for n, (time, (box, _, label, track, certainty, _)) in enumerate(
                zip(times, found, strict=True)
            )
        )
        path.write_text("\n".join([",".join(COLUMNS), *rows, ""]))
        arguments.append(f"{name}={path}")
    (folder / "site.toml").write_text("\n".join(lines))
    return arguments


class Score(NamedTuple):
    positions: int
    incidents: int
    """Those that have a position."""
    median: float
    p95: float
    covered: float
    """The share of positions whose stated error holds the truth."""
    stated: float
    ghosts: float
    """The share that lie more than `GHOST_M` from every drone."""
    idf1: float
    """Against the moments at which two cameras see a drone."""

    def __str__(self):
        return (
            f"{self.positions} positions in {self.incidents} incidents, "
            f"median {self.median:.2f} m, "
            f"95% {self.p95:.2f} m, {self.covered:.1%} within the stated error (median "
            f"{self.stated:.2f} m), {self.ghosts:.2%} ghosts, IDF1 {self.idf1:.3f}"
        )


def score(incidents, flights, recordings):
    """`recordings` are the clean ones, in which flight n is track n."""
    located = [incident for incident in incidents if incident.position]
    table = np.array([incident.position[:5] for incident in located])
    points = local(*table.T[1:4])
    misses = np.array([np.linalg.norm(x(table[:, 0]) - points, axis=1) for x in flights])
    names, column = np.unique([incident.id for incident in located], return_inverse=True)
    hits = np.array([np.bincount(column, miss < GHOST_M, len(names)) for miss in misses])
    views = Counter(
        moment
        for _, (times, found, _), _ in recordings
        for moment in set(zip(np.round(times * 5).tolist(), found.track.tolist(), strict=True))
    )
    wanted = sum(count > 1 for count in views.values())
    matched = hits[linear_sum_assignment(hits, maximize=True)].sum()
    miss = misses.min(axis=0)
    return Score(
        len(located),
        len(names),
        *np.percentile(miss, [50, 95]),
        np.mean(miss <= table[:, 4]),
        np.median(table[:, 4]),
        np.mean(miss > GHOST_M),
        2 * matched / (wanted + len(located)),
    )
