"""Searches a still in three steps, each of which looks harder and at less than the one before."""

from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.visible.merging import merge, suppress
from skyspeck.visible.network import Boxes, Network, joined
from skyspeck.visible.proposal_network import ProposalNetwork, search_tiles
from skyspeck.visible.search import search, tiles_of
from skyspeck.visible.second_stage import SecondStage
from skyspeck.visible.tta import moved_towards, seen_in_views

HOPELESS = 0.03
"""No box below this score goes on to the next step."""


class Quota(NamedTuple):
    """How many of the best boxes go on to a step."""

    fewest: int
    per_megapixel: float
    sure: float
    """Every box with this score goes on, however many there are, so that no swarm is cut short."""

    def of(self, boxes: Boxes, picture: Array) -> int:
        usual = self.fewest + int(self.per_megapixel * picture[..., 0].size / 1e6)
        sure, hopeful = ((boxes.score >= bar).sum() for bar in (self.sure, HOPELESS))
        return int(min(max(usual, sure), hopeful))


SCORED, SCORED_AGAIN, VIEWED = Quota(6, 13, 0.8), Quota(2, 3, 0.7), Quota(1, 1, 0.7)
VIEWS = (1.0, False), (1.0, True), (0.7, False)
UNSEEN = 0.02
"""Stands for the large network's score where it finds nothing, or was not asked."""
SECOND_STAGE_WEIGHT = 0.1
"""The weight of the second stage's box, beside the large network's squared scores."""


def search_in_steps(
    proposal_network: ProposalNetwork,
    second_stage: SecondStage,
    network: Network,
    picture: Array,
    ignored: Array | None,
) -> Boxes:
    """Proposes places everywhere, scores the best, and shows the best of those to the YOLO.

    The second stage also tempers the YOLO's score, since the two seldom make the same mistake.
    """
    thumbnail, peaks = search_tiles(
        proposal_network, picture, tiles_of(picture.shape[1::-1]), ignored
    )
    large = merge(search(network, picture, thumbnail))
    places = joined([peaks, Boxes(large.xyxy, large.score[:, None])])
    count = SCORED.of(places, picture)
    # Of a thousand peaks, only the best are worth comparing. One target has a few at the most.
    places = suppress(places.picked(np.argsort(-places.score)[: 3 * count]))
    xyxy, scores = scored = _scored_twice(second_stage, picture, places.xyxy[:count])
    count = VIEWED.of(scored, picture)
    views = seen_in_views(network, picture, xyxy[:count], VIEWS)
    seen = np.full_like(scores, UNSEEN)
    seen[:count] += (1 - UNSEEN) * np.mean([view.scores for view in views], 0)
    xyxy[:count] = moved_towards(views, xyxy[:count], np.full(count, SECOND_STAGE_WEIGHT))
    return merge(Boxes(xyxy, seen * np.sqrt(scores)))


def _scored_twice(second_stage: SecondStage, picture: Array, places_xyxy: Array) -> Boxes:
    """Gives the boxes best first. The best are scored again, mirrored and centred anew."""
    xyxy, scores = first = suppress(second_stage.run(picture, places_xyxy))
    count = SCORED_AGAIN.of(first, picture)
    again = second_stage.run(picture, xyxy[:count], mirrored=True)
    xyxy[:count] = (xyxy[:count] + again.xyxy) / 2
    scores[:count] = np.sqrt(scores[:count] * again.scores)
    return suppress(first)
