"""Searches a still in three steps, each of which looks harder and at less than the one before."""

from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.visible.judge import Judge
from skyspeck.visible.merging import merge, suppress
from skyspeck.visible.network import Boxes, Network, joined
from skyspeck.visible.search import search, tiles_of
from skyspeck.visible.searcher import Searcher, search_tiles
from skyspeck.visible.tta import moved_towards, seen_in_views

HOPELESS = 0.03


class Quota(NamedTuple):
    """How many of the best boxes go on to a step."""

    fewest: int
    a_megapixel: float
    sure: float
    """What scores so much goes on however many there are, so that a swarm hides nobody."""

    def of(self, boxes: Boxes, picture: Array) -> int:
        usual = self.fewest + int(self.a_megapixel * picture[..., 0].size / 1e6)
        sure, hopeful = ((boxes.score >= bar).sum() for bar in (self.sure, HOPELESS))
        return int(min(max(usual, sure), hopeful))


JUDGED, JUDGED_AGAIN, VIEWED = Quota(6, 13, 0.8), Quota(2, 3, 0.7), Quota(1, 1, 0.7)
VIEWS = (1.0, False), (1.0, True), (0.7, False)
UNSEEN = 0.02
"""Stands for the large network's score where it finds nothing, or was not asked."""
JUDGES_SAY = 0.1
"""In the box, beside the large network's squared scores."""


def search_in_steps(
    searcher: Searcher, judge: Judge, network: Network, picture: Array, ignored: Array | None
) -> Boxes:
    """The searcher sees every pixel, the judge its best places, and the network the judge's best.

    The judge also tempers the network's score, since the two seldom make the same mistake.
    """
    thumbnail, peaks = search_tiles(searcher, picture, tiles_of(picture.shape[1::-1]), ignored)
    large = merge(search(network, picture, thumbnail))
    places = joined([peaks, Boxes(large.xyxy, large.score[:, None])])
    count = JUDGED.of(places, picture)
    # Of a thousand peaks, only the best are worth comparing. One target has a few at the most.
    places = suppress(places.picked(np.argsort(-places.score)[: 3 * count]))
    xyxy, scores = judged = _judged_twice(judge, picture, places.xyxy[:count])
    count = VIEWED.of(judged, picture)
    views = seen_in_views(network, picture, xyxy[:count], VIEWS)
    seen = np.full_like(scores, UNSEEN)
    seen[:count] += (1 - UNSEEN) * np.mean([view.scores for view in views], 0)
    xyxy[:count] = moved_towards(views, xyxy[:count], np.full(count, JUDGES_SAY))
    return merge(Boxes(xyxy, seen * np.sqrt(scores)))


def _judged_twice(judge: Judge, picture: Array, places_xyxy: Array) -> Boxes:
    """Best first. The best are seen again, mirrored and centred on the judge's own boxes."""
    xyxy, scores = first = suppress(judge.run(picture, places_xyxy))
    count = JUDGED_AGAIN.of(first, picture)
    again = judge.run(picture, xyxy[:count], mirrored=True)
    xyxy[:count] = (xyxy[:count] + again.xyxy) / 2
    scores[:count] = np.sqrt(scores[:count] * again.scores)
    return suppress(first)
