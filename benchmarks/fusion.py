"""Fusion's errors on the ETH flight, and its processor time for a large simulated site.

SKYSPECK_DATA=... python benchmarks/fusion.py [all] [pairs] [copies] [calibration] [load]
"""

import sys
from itertools import combinations
from time import process_time

import numpy as np
from fusion_sites import eth_flight, film, local, misaimed, ring, score, spoiled, wandering

from skyspeck.fusion.calibration import calibrate
from skyspeck.fusion.incidents import Fusion
from skyspeck.fusion.recordings import locate

WELL_SEPARATED_M = 30
SHIFTS_S = 0, 40, 95


def report(name, recordings, flights, clean=None):
    start = process_time()
    incidents = locate(Fusion([recording.camera for recording in recordings]), recordings)
    seconds = process_time() - start
    print(f"{name}: {score(incidents, flights, clean or recordings)}; {seconds:.1f} s", flush=True)


def all_cameras():
    report("all cameras", *eth_flight())


def pairs():
    recordings, flights = eth_flight()
    for pair in combinations(recordings, 2):
        first, second = (recording.camera for recording in pair)
        if (apart := np.linalg.norm(local(*first[2:5]) - local(*second[2:5]))) > WELL_SEPARATED_M:
            report(f"{first.name} and {second.name}, {apart:.0f} m apart", pair, flights)


def copies():
    clean, flights = eth_flight(SHIFTS_S)
    report("three copies", clean, flights)
    report("and clutter", [spoiled(x, seed) for seed, x in enumerate(clean)], flights, clean)


def calibration():
    clean, flights = eth_flight()
    aims = [misaimed(x, 6 * (-1) ** n, 3 * (-1) ** (n // 2), 0) for n, x in enumerate(clean)]
    clock = [misaimed(clean[0], late=0.2), *clean[1:]]
    for name, wrong in (("from wrong aims", aims), ("from a wrong clock", clock)):
        found = zip(wrong, calibrate(wrong), strict=True)
        report(name, [x._replace(camera=result.camera) for x, result in found], flights, clean)


def load(cameras=16, tracks=20, fps=30, seconds=10):
    """Frame by frame, as a live site calls it. Every track is a drone with an alert."""
    site = ring(cameras)
    cases = {
        "the same drones": [[wandering(n) for n in range(tracks)]] * cameras,
        "other drones": [
            [wandering(c * tracks + n) for n in range(tracks)] for c in range(cameras)
        ],
    }
    for name, flights in cases.items():
        frames = []
        for seed, camera in enumerate(site):
            _, (times, found, _), size_wh = film(camera, flights[seed], seconds, fps, seed=seed)
            frames += [(camera.name, t, found[times == t], size_wh) for t in np.unique(times)]
        frames.sort(key=lambda frame: frame[1])
        fusion, alerted, start = Fusion(site), set(), process_time()
        for number, frame in enumerate(frames):
            fusion.observe(*frame)
            if frame[1] > 2 and frame[0] not in alerted:
                alerted.add(frame[0])
                for track in frame[2].track.tolist():
                    fusion.alert(frame[0], track)
            if number % (cameras * fps // 5) == 0:
                fusion.advance(frame[1])
        share, live = (process_time() - start) / seconds, fusion.live()
        print(
            f"{cameras} cameras at {fps} Hz with {tracks} tracks, each camera of {name}: "
            f"{share:.1%} of a core; {len(live)} incidents, "
            f"{sum(1 for incident in live if incident.position)} with a position"
        )


if __name__ == "__main__":
    parts = {"all": all_cameras} | {x.__name__: x for x in (pairs, copies, calibration, load)}
    for part in sys.argv[1:] or parts:
        parts[part]()
