"""Whether the track classifier goes by the target or by its background.

    SKYSPECK_DATA=DATA python benchmarks/track_labels.py

It judges the labelled flights of halmstad-thermal/val three times: as filmed, with each target
moved onto the background of a flight of the other kind, and with the target painted out.
"""

import cv2
import numpy as np
from scoring import DATA, print_table

from skyspeck.core.frames import Array
from skyspeck.datasets.data_set import open_data_set
from skyspeck.runtime.models import load_model
from skyspeck.thermal.boxes import MARGIN, MIN_SIDE
from skyspeck.tracking.trace import FEWEST_STEPS, Trace
from skyspeck.training.tracks.flights import Flight, View, read_flights

FRAMES = 60
classifier = load_model("tracks", threads=1).session


def background(view: View) -> Array:
    mask = np.zeros(view.crop.shape, np.uint8)
    left, top, right, bottom = view.xyxy.astype(int).tolist()
    cv2.rectangle(mask, (left - 3, top - 3), (right + 3, bottom + 3), 255, cv2.FILLED)
    return cv2.inpaint(view.crop, mask, 3, cv2.INPAINT_TELEA).astype(np.float32)


def transplanted(flight: Flight, host: Flight) -> list[View]:
    views = []
    for view, other in zip(flight.views[:FRAMES], host.views, strict=False):
        scenery = cv2.resize(background(other), view.crop.shape[::-1])
        views.append(view._replace(crop=view.crop - background(view) + scenery))
    return views


def background_alone(flight: Flight) -> list[View]:
    """The box is of one size and stands still, since size and path belong to the target."""
    views = []
    for view in flight.views[:FRAMES]:
        centre_xy = (view.xyxy[:2] + view.xyxy[2:]) / 2
        views.append(
            View(background(view), -centre_xy, view.time, np.r_[centre_xy - 5, centre_xy + 5])
        )
    return views


def drone_odds(views: list[View]) -> float:
    trace, verdicts = Trace(), []
    for crop, corner_xy, time, xyxy in views:
        size_wh = np.maximum(xyxy[2:] - xyxy[:2] + MARGIN, MIN_SIDE)
        trace.add(crop, time, (*(xyxy[:2] + xyxy[2:]) / 2, *size_wh), tuple(-corner_xy))
        if trace.count >= FEWEST_STEPS:
            verdicts.append(classifier.run(None, {"chips": trace.window()[None]})[0][0])
    drone, *others = np.mean(verdicts, 0)
    return float(drone - max(others))


def main() -> None:
    sequences = open_data_set(DATA / "halmstad-thermal/val", "test").sequences
    flights = [f for s in sequences for f in read_flights(s) if len(f.views) >= FRAMES]
    drones = [flight for flight in flights if flight.label == "drone"]
    others = [flight for flight in flights if flight.label != "drone"]
    rng = np.random.default_rng(0)
    trials = {
        "as filmed": lambda flight, _: flight.views[:FRAMES],
        "on the other kind's background": lambda f, hosts: transplanted(f, rng.choice(hosts)),
        "background alone": lambda flight, _: background_alone(flight),
    }
    rows = []
    for name, views in trials.items():
        of_drones = np.array([drone_odds(views(flight, others)) for flight in drones])
        of_others = np.array([drone_odds(views(flight, drones)) for flight in others])
        rows.append([name, f"{(of_drones[:, None] > of_others).mean():.2f}"])
    print(f"{len(drones)} drone flights, {len(others)} others")
    print_table(["shown", "AUC, drone against the rest"], rows)


if __name__ == "__main__":
    main()
