"""Finds the picture that a label is for, wherever the layout keeps it."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.datasets.folders import absolute
from skyspeck.datasets.splits import split_named

MOST_NAMESAKES_WEIGHED = 8
"""Frames cut from hundreds of videos share their names, and only their folder tells which."""


class ImageIndex:
    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_folder: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for image in images:
            self._by_stem[image.stem.casefold()].append(image)
            self._by_folder[image.parent.name, image.stem.casefold()].append(image)

    def find(self, near: Path, split: str = "") -> Path | None:
        """Of the pictures with this stem, the one whose path has most in common with `near`.

        One in the folder of another split never is. Among equals, one in that of `split` is.
        """
        wanted = absolute(near)
        folders, likeness = set(wanted.parent.parts), {}
        namesakes = self._by_stem.get(stem := near.stem.casefold(), [])
        if len(namesakes) > MOST_NAMESAKES_WEIGHED:
            namesakes = self._by_folder.get((near.parent.name, stem), namesakes)
        for image in namesakes:
            own = set(absolute(image).parent.parts)
            splits = set(map(split_named, own ^ folders)) - {""}
            if len(splits) < 2:
                shared = len(own & folders) + (image.name == near.name)
                likeness[image] = shared, split in splits
        most = max(likeness.values(), default=None)
        best = [image for image, alike in likeness.items() if alike == most]
        if len(best) > 1:
            raise InputError(f"{near}: could be for {best[0]} or {best[1]}; rename one")
        return best[0] if best else None
