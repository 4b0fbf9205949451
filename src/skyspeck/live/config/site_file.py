"""Reads a site file, or makes a site of one camera's address."""

import difflib
import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from skyspeck.core.errors import InputError
from skyspeck.core.pixels import check_size
from skyspeck.core.settings import Sensor
from skyspeck.core.text import read_text
from skyspeck.live.config.site import SITE_VERSION, Site
from skyspeck.live.config.values import BACKSLASH_ADVICE, LONGEST_NAME, Section
from skyspeck.sources.images import open_image
from skyspeck.sources.urls import without_secrets

LARGEST_FILE_BYTES, DEEPEST_NESTING = 1_000_000, 20
VARIABLE = re.compile(r"\$\{(\w+)\}")
ENDLESS_KEY = re.compile(r"(\.[^.,=\n]+){500}")
"""The parser's time and memory grow with the square of a key's dots."""
SLIPS = {
    r"[\u2018-\u201e]": 'use straight quotes, as in "text"',
    r"[\xa0\u3000]": "the line holds a special space: type it again",
    r'"[^"]*\\': BACKSLASH_ADVICE,
    r"=\s*-?\d+,\d": "write a decimal point, not a comma",
}


def read_tables(path: Path) -> dict[str, Any]:
    """A site file's TOML, not yet checked."""
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of 1 MB for a site file")
    text = read_text(path)
    try:
        if ENDLESS_KEY.search(text):
            raise RecursionError
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}{_likely_cause(text, error)}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: nested too deeply, or with too long a number") from None
    level: list[Any] = [tables]
    for _ in range(DEEPEST_NESTING):  # Dotted keys nest without the parser's noticing.
        groups = (x.values() if isinstance(x, dict) else x for x in level)
        level = [x for group in groups for x in group if isinstance(x, dict | list)]
    if level:
        raise InputError(f"{path}: nested more deeply than the limit of {DEEPEST_NESTING} levels")
    if isinstance(protect := tables.setdefault("protect", {}), dict):
        protect.setdefault("ranges", f"./{path.stem}-range.json")
    return tables


def read_site(path: Path, *, may_lack_files: bool = False) -> Site:
    """With `may_lack_files`, one camera with all its files is enough, and the plan may be bad."""
    tables = read_tables(path)
    if isinstance(version := tables.get("version"), int) and version > SITE_VERSION:
        raise InputError(f"{path}: version {version} needs a newer release of Skyspeck")
    try:
        return _validated(tables, path.parent, may_lack_files)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def site_of_one_camera(source: str, sensor: Sensor | None, **keys: object) -> Site:
    camera = {"name": "camera", "source": source, "sensor": sensor, **keys}
    try:
        # Named only once it is read, since `${URL}` as a name would become the password too.
        camera["name"] = _name_of(_validated({"camera": [camera]}, Path()).camera[0].source)
        return _validated({"camera": [camera]}, Path())
    except InputError as error:
        raise InputError(re.sub(r"^camera\[1\]\.(source: )?", "", str(error))) from None


def _likely_cause(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line itself is never shown, since it may hold a password."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    return next((f"; {fix}" for slip, fix in SLIPS.items() if re.search(slip, line)), "")


def _name_of(source: Path | str) -> str:
    """A URL gives only its host, since some cameras keep their secret in the path."""
    name = source.stem if isinstance(source, Path) else without_secrets(source).split("/")[2]
    return "".join(filter(str.isprintable, name))[:LONGEST_NAME].strip() or "camera"


def _validated(tables: dict[str, Any], folder: Path, may_lack_files: bool = False) -> Site:
    try:
        site = Site.model_validate(with_variables(tables, ()), context=folder)
    except ValidationError as error:
        # A misspelt key comes first, since it also explains a missing one.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError("; ".join(map(complaint, faults[:3]))) from None
    lacking = [
        f"camera[{n}].{x.missing_file}" for n, x in enumerate(site.camera, 1) if x.missing_file
    ]
    if len(lacking) >= (len(site.camera) if may_lack_files else 1):
        raise InputError(lacking[0])
    if (plan := site.console.map.plan) and not may_lack_files:
        _check_plan(plan)
    return site


def _check_plan(path: Path) -> None:
    try:
        with open_image(path) as image:
            if image.format not in ("PNG", "JPEG", "MPO", "WEBP"):
                raise InputError(
                    f"{path}: is a {image.format} picture, which browsers may not show"
                )
            check_size(path, *image.size)
            image.load()
    except InputError as error:
        raise InputError(f"console.map.plan: {error}") from None


def with_variables(value: Any, place: tuple[str | int, ...]) -> Any:
    if isinstance(value, dict):
        return {key: with_variables(inner, (*place, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_variables(inner, (*place, number)) for number, inner in enumerate(value)]
    if not isinstance(value, str):
        return value

    def look_up(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise InputError(f"{_key(place)}: the environment variable {found[1]} is not set")
        is_in_login = "://" in value[: found.start()] and "@" in value[found.end() :]
        return quote(os.environ[found[1]], safe="") if is_in_login else os.environ[found[1]]

    return VARIABLE.sub(look_up, value)


def complaint(fault: ErrorDetails) -> str:
    place, message = fault["loc"], fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        message = "missing"
    elif fault["type"] == "extra_forbidden":
        known = _keys_at(place[:-1])
        close = difflib.get_close_matches(str(place[-1]).lower(), known, 1)
        hint = f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(known)}"
        message = f"unknown key ({hint})"
    return f"{_key(place)}: {message[0].lower()}{message[1:]}" if place else message


def _keys_at(place: Sequence[str | int]) -> list[str]:
    section: type[Section] = Site
    for key in place:
        if isinstance(key, str):
            kind: Any = section.model_fields[key].annotation
            section = (get_args(kind) or [kind])[0]  # Out of a list, or of `... | None`.
    return list(section.model_fields)


def _key(place: Sequence[str | int]) -> str:
    """As in `camera[2].ignore[1]`, counting from 1."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)
    return "".join(parts).removeprefix(".")
