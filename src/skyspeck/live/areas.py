"""A site's named areas: those of its file, and those that an administrator has drawn."""

from typing import Literal

from skyspeck.fusion.landmarks import Landmarks
from skyspeck.live.config.site import Site
from skyspeck.live.config.traffic import MOST_AREAS, AreaConfig
from skyspeck.live.config.values import Section
from skyspeck.live.storage.store import Store

NOTE = "areas"


class DrawnAreas(Section):
    version: Literal[1] = 1
    areas: tuple[AreaConfig, ...] = ()


def drawn_areas(store: Store) -> tuple[AreaConfig, ...]:
    return DrawnAreas.model_validate(store.recall(NOTE, {})).areas


def draw_area(area: AreaConfig, site: Site, store: Store, user: str | None) -> None:
    """Raises `ValueError` if its name is taken, or if there are too many."""
    with store.database.changing():
        drawn = drawn_areas(store)
        if area.name.casefold() in (x.name.casefold() for x in (*site.area, *drawn)):
            raise ValueError(f"there is an area named {area.name} already")
        if len(drawn) >= MOST_AREAS:
            raise ValueError(f"up to {MOST_AREAS} areas can be drawn")
        store.remember(NOTE, DrawnAreas(areas=(*drawn, area)).model_dump(mode="json"))
        store.record(user, "drew an area", detail=area.name)


def erase_area(name: str, store: Store, user: str | None) -> bool:
    """Returns whether such an area had been drawn."""
    with store.database.changing():
        drawn = drawn_areas(store)
        if len(kept := tuple(area for area in drawn if area.name != name)) < len(drawn):
            store.remember(NOTE, DrawnAreas(areas=kept).model_dump(mode="json"))
            store.record(user, "erased an area", detail=name)
        return len(kept) < len(drawn)


def landmarks_of(site: Site, store: Store) -> Landmarks:
    areas = {area.name: area.corners for area in (*drawn_areas(store), *site.area)}
    return Landmarks(areas, {k: (x["latitude"], x["longitude"]) for k, x in site.places.items()})
