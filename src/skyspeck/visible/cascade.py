"""Searches a still in three steps, each of which looks harder and at less than the one before."""

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.visible.judge import HOPELESS_BELOW, Judge
from skyspeck.visible.merging import merge, suppress
from skyspeck.visible.network import Boxes, Network, joined
from skyspeck.visible.search import search, tiles_of
from skyspeck.visible.searcher import Searcher, search_tiles
from skyspeck.visible.tta import seen_in_views

FEWEST_JUDGED, PIXELS_A_CHIP = 8, 45_000
FEWEST_VIEWED, PIXELS_A_VIEWING = 2, 700_000
SURE_PEAK, SURE_VERDICT = 0.8, 0.7
"""What scores so much goes on to the next step however many there are, so a swarm hides nobody."""
VIEWS = (1.0, False), (1.3, True)
UNSEEN = 0.02
"""Stands for the large network's score where it finds nothing, or was not asked."""
JUDGES_SAY = 0.1
"""In the box, beside the large network's squared scores."""


def search_in_steps(
    searcher: Searcher, judge: Judge, network: Network, picture: Array, ignored: Array | None
) -> Boxes:
    """The searcher sees every pixel, the judge its best places, and the network the judge's best.

    A box scores the geometric mean of the last two, which seldom make the same mistake.
    """
    pixels = picture[..., 0].size
    thumbnail, peaks = search_tiles(searcher, picture, tiles_of(picture.shape[1::-1]), ignored)
    places = suppress(joined([peaks, _unnamed(merge(search(network, picture, thumbnail)))]))
    places = _best(places, FEWEST_JUDGED + pixels // PIXELS_A_CHIP, SURE_PEAK)
    judged = merge(judge.run(picture, places.xyxy))
    hopeful = judged.picked(judged.score >= HOPELESS_BELOW)
    count = len(_best(hopeful, FEWEST_VIEWED + pixels // PIXELS_A_VIEWING, SURE_VERDICT).xyxy)
    views = seen_in_views(network, picture, judged.xyxy[:count], VIEWS)
    xyxy, seen = judged.xyxy.copy(), np.zeros((len(judged.xyxy), len(network.classes)))
    seen[:count] = np.mean([view.scores for view in views], 0)
    weights = np.array([np.full(count, JUDGES_SAY), *(view.score**2 for view in views)])[..., None]
    xyxy[:count] = (weights * [xyxy[:count], *(v.xyxy for v in views)]).sum(0) / weights.sum(0)
    return suppress(Boxes(xyxy, np.sqrt(judged.scores * (UNSEEN + (1 - UNSEEN) * seen))))


def _unnamed(boxes: Boxes) -> Boxes:
    return Boxes(boxes.xyxy, boxes.score[:, None])


def _best(boxes: Boxes, usual: int, sure: float) -> Boxes:
    """`boxes` come best first."""
    return boxes.picked(np.arange(len(boxes.xyxy))[: max(usual, (boxes.score >= sure).sum())])
