"""Finds the clip and frame that a row's source names, on whatever machine the row was written."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from skyspeck.core.errors import InputError
from skyspeck.datasets.folders import split_named
from skyspeck.evaluation.footage import LabelledFootage
from skyspeck.sources.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES, frame_number, list_folder

Parts: TypeAlias = tuple[str, ...]


class RowError(Exception):
    """Why a row cannot be used. The reader adds the file and the line."""


class Namesakes:
    """Tells a clip from other footage of the same name, and gives it to one source at most."""

    def __init__(self) -> None:
        self._owners: dict[Path, PurePosixPath] = {}
        self._left_out: dict[PurePosixPath, Path] = {}
        self._folder_meant = cache(_folder_meant)

    def claim(self, source: str, clip: Path, *, is_frame: bool) -> bool:
        """Gives the clip to a source, unless that source is found nearby and is no copy of it."""
        named = PurePosixPath(source.replace("\\", "/"))
        claimant, home = (named.parent, clip) if is_frame else (named, clip.parent)
        if _differ(self._folder_meant(named.parent, home) / named.name, home / named.name):
            self._left_out[claimant] = clip
            return False
        if (owner := self._owners.setdefault(clip, claimant)) != claimant:
            raise RowError(
                f"{str(claimant)!r} and {str(owner)!r} could both be {clip}; keep the rows of one"
            )
        return True

    def notes(self, file: Path) -> Iterator[str]:
        """Notes on what was left out, once all rows are read.

        It raises if a clip has only a namesake's rows, since that may be a re-encoded copy.
        """
        for source, clip in self._left_out.items():
            if clip not in self._owners:
                raise InputError(
                    f"{file}: {str(source)!r} has the name of {clip}, but other contents; "
                    "remove its rows or, if it is the same footage, give them that path"
                )
        if self._left_out:
            yield (
                "Rows are left out for footage that only shares a labelled clip's name: "
                f"{len(self._left_out):,}, such as {min(self._left_out)}."
            )


def _folder_meant(named: PurePosixPath, home: Path) -> Path:
    """The longest end of `named` that lies in or above `home`, the nearest first."""
    ends = (named.parts[start:] for start in range(len(named.parts)))
    folders = (above.joinpath(*end) for end in ends for above in (home, *home.parents))
    return next(filter(os.path.isdir, folders), home)


def _differ(one: Path, other: Path) -> bool:
    are_two_files = one != other and all(map(os.path.isfile, (one, other)))
    return are_two_files and not (one.samefile(other) or filecmp.cmp(one, other, shallow=False))


class Catalogue:
    """A name is matched by the longest end of its path that the data set shares."""

    def __init__(self, footage: Sequence[LabelledFootage]) -> None:
        self.footage = footage
        self.sequences = [index for index, one in enumerate(footage) if not one.clip.is_still]
        self._frames = [set(one.played) for one in footage]
        self._clips_ending: dict[Parts, set[int]] = defaultdict(set)
        self._clips_numbered: dict[int, set[int]] = defaultdict(set)
        for index, one in enumerate(footage):
            parts = _parts(str(one.path.absolute()))[0]
            name = _parts(one.clip.name)[0][-1:]
            # The `img1` that ends every MOT sequence's path says nothing by itself.
            shortest = 2 if name != parts[-1:] and name == parts[-2:-1] else 1
            for end in (name, *(parts[-n:] for n in range(shortest, len(parts) + 1))):
                self._clips_ending[end].add(index)
            if one.clip.is_still and _is_number(one.path.stem):
                self._clips_numbered[int(one.path.stem)].add(index)
        self.namesakes = Namesakes()
        self._splits_beside = cache(_splits_beside)
        self._locate = cache(self._locate_in_split)

    def place(self, source: str, frame: int | None) -> tuple[int, int] | None:
        """The clip's index and the frame's number, or None for a mere namesake of a clip.

        A picture's own name beats `frame`.
        """
        if not (located := self._locate(source)):
            return None
        clip, named_frame = located
        if (number := frame if named_frame is None else named_frame) is None:
            raise RowError(f"{source} is a sequence, so the row needs a frame number")
        if number not in self._frames[clip]:
            one = self.footage[clip]
            raise RowError(
                f"{one.clip.name} has no frame {number}: it has {len(one.played)}, "
                f"numbered from {min(one.played)} to {max(one.played)}"
            )
        return clip, number

    def sequence_named(self, name: str) -> int | None:
        clip = self._find(_parts(name)[0], name)
        return None if clip is None or self.footage[clip].clip.is_still else clip

    def unknown(self, source: str) -> RowError:
        names = ", ".join(one.clip.name for one in self.footage[:3])
        more = f" and {len(self.footage) - 3:,} more" if len(self.footage) > 3 else ""
        return RowError(f"{source!r} is not in the labelled data, which holds {names}{more}")

    def _locate_in_split(self, source: str) -> tuple[int, int | None] | None:
        """Locates a source. One of another split is refused, since splits often share names."""
        clip, frame = self._locate_by_name(source)
        path = self.footage[clip].path.absolute()
        for folder in path.parents[:2]:
            if others := self._splits_beside(folder) & set(_parts(source)[0][-3:-1]):
                raise RowError(f"{source!r} is in {min(others)}, but {folder} is being scored")
        is_frame = frame is not None and not self.footage[clip].clip.is_still
        return (clip, frame) if self.namesakes.claim(source, path, is_frame=is_frame) else None

    def _locate_by_name(self, source: str) -> tuple[int, int | None]:
        parts, is_image = _parts(source)
        clip = self._find(parts, source)
        if clip is None and parts and _is_number(parts[-1]) and not is_image:
            # Spreadsheets and COCO results write the picture 00012 as 12.
            clip = self._only(self._clips_numbered.get(int(parts[-1])), source)
        if clip is not None and self.footage[clip].clip.is_still:
            return clip, 0
        if is_image:
            is_bare = len(parts) == 1 and len(self.sequences) == 1
            folder = self.sequences[0] if is_bare else self._find(parts[:-1], source)
            number = frame_number(Path(f"{parts[-1]}.png"))
            if folder is not None and number is not None and not self.footage[folder].clip.is_still:
                return folder, number
        elif clip is not None:
            return clip, None
        raise self.unknown(source)

    def _find(self, parts: Parts, source: str) -> int | None:
        ends = (parts[start:] for start in range(len(parts)))
        return self._only(next(filter(None, map(self._clips_ending.get, ends)), None), source)

    def _only(self, clips: set[int] | None, source: str) -> int | None:
        if clips and len(clips) > 1:
            first, second = (self.footage[clip].path for clip in sorted(clips)[:2])
            raise RowError(f"{source!r} could be {first} or {second}; give its folder too")
        return min(clips) if clips else None


def _parts(name: str) -> tuple[Parts, bool]:
    """A path's parts, and whether it is an image. The suffix goes, as footage gets converted."""
    path = PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))
    if path.suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        return (*path.parts[:-1], path.stem), path.suffix in IMAGE_SUFFIXES
    return path.parts, False


def _splits_beside(folder: Path) -> set[str]:
    """If the folder is a split, the names of the data set's other ones."""
    if not (split := split_named(folder.name)):
        return set()
    folders = (path.name for path in list_folder(folder.parent) if path.is_dir())
    return {name.casefold() for name in folders if split_named(name) not in ("", split)}


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,18}", text))
