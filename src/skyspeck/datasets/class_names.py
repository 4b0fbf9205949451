"""One spelling for each class, and the names of numbered classes."""

import re
import unicodedata
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.core.text import filled_lines

SYNONYMS = {
    "drone": ("drones", "uav", "uavs", "uas", "quadcopter"),
    "bird": ("birds",),
    "aircraft": ("airplane", "airplanes", "aeroplane", "plane", "helicopter", "helicopters"),
}
_CLASS_OF = {synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms}
# Only known kinds: `not a drone` and `drone operator` hold the word too.
_DRONE_KINDS = (
    "fixed|rotary|wing|multi|quad|hexa|octo|rotor|copter|vtol|fpv|racing|dji|"
    "nano|micro|mini|tiny|small|medium|large|big"
)
_KIND_OF_DRONE = re.compile(
    rf"(?:(?:{_DRONE_KINDS})[ _-]*)+(?:drone|{'|'.join(SYNONYMS['drone'])})"
)


def normalise_class(name: str) -> str:
    """`UAV` becomes `drone`, `Helicopter` `aircraft`. A class of the user's own is lower-cased."""
    name = " ".join(unicodedata.normalize("NFKC", name).split()).casefold().removesuffix(".")
    return "drone" if _KIND_OF_DRONE.fullmatch(name) else _CLASS_OF.get(name, name)


def read_class_list(path: Path, first: int) -> dict[int, str]:
    return dict(enumerate((name for _, name in filled_lines(path)), first))


def declared_class(number: int, names: dict[int, str], place: str, declared_in: str) -> str:
    if number not in names:
        raise InputError(
            f"{place}: class {number} is not declared; expected one of {sorted(names)}, "
            f"or its name in {declared_in}"
        )
    return names[number]
