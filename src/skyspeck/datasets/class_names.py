"""One spelling for each class."""

import unicodedata

SYNONYMS = {
    "drone": ("drones", "uav", "uavs", "uas", "quadcopter"),
    "bird": ("birds",),
    "aircraft": ("airplane", "airplanes", "aeroplane", "plane", "helicopter", "helicopters"),
}
_CLASS_OF = {synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms}


def normalise_class(name: str) -> str:
    """`UAV` becomes `drone`, `Helicopter` `aircraft`. A class of the user's own is lower-cased."""
    name = " ".join(unicodedata.normalize("NFKC", name).split()).casefold()
    return _CLASS_OF.get(name, name)
