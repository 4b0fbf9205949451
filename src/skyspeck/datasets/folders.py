"""Finds files near others, in any letter case, and tells their split from their names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.sources.names import is_image, is_video, list_folder

UNLISTED = "unlisted"
"""The split of whatever a data set's authors left out of every other."""
SPLITS = ("", UNLISTED, "train", "val", "test")
"""A picture in two splits goes to the later one, so that nothing held out is trained on."""
HELD_OUT = ("test", "val")

SPLIT_NAME = re.compile(
    r"(?P<before>.*[^a-z])?"
    r"(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id|idation)?)|(?P<test>test(?:ing)?))"
    r"(?:[^a-z]|dev|data|set|split|images|labels|annotations|coco)*"
)
MOST_NAMESAKES_WEIGHED = 8
"""With more pictures of one name, as from many videos, only their folder tells them apart."""


class Folders:
    def __init__(self) -> None:
        self._contents: dict[Path, dict[str, Path]] = {}

    def inside(self, folder: Path) -> dict[str, Path]:
        """A folder's entries by lower-case name. One that may not be read counts as empty."""
        if folder not in self._contents:
            self._contents[folder] = {}
            with suppress(InputError):
                self._contents[folder] = {p.name.casefold(): p for p in list_folder(folder)}
        return self._contents[folder]

    def find(self, folder: Path, *names: str) -> Path | None:
        """`folder/name/name...`, if it is there."""
        for name in names:
            if (inner := self.inside(folder).get(name.casefold())) is None:
                return None
            folder = inner
        return folder

    def is_footage(self, path: Path) -> bool:
        """Whether it is a video, or a folder of frames."""
        return is_video(path) or any(map(is_image, self.inside(path).values()))


def footage_name(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def absolute(path: Path) -> Path:
    """The absolute path.

    Links are not followed, since a linked picture belongs where its link is.
    """
    return Path(os.path.normpath(path.absolute()))


def above(path: Path, levels: int) -> tuple[Path, ...]:
    return tuple(absolute(path).parents)[:levels]


@lru_cache(maxsize=4096)
def split_named(name: str) -> str:
    """The split in a name such as `valid` or `instances_val2017`. `train_val` names none."""
    found = SPLIT_NAME.fullmatch(name.casefold())
    if found is None or re.search(r"(^|[^a-z])train[^a-z]*$", found["before"] or ""):
        return ""
    return str(found.lastgroup)


def split_of(path: Path, root: Path) -> str:
    """The split that the folders between the root and the path name, if any."""
    folder, root = absolute(path).parent, absolute(root)
    between = folder.relative_to(root).parts if folder.is_relative_to(root) else ()
    return strictest(map(split_named, between))


def strictest(splits: Iterable[str]) -> str:
    return max(splits, key=SPLITS.index, default="")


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
