import pytest
from fusion_sites import geodetic

from skyspeck.fusion.landmarks import Landmarks


def square(east, north, half):
    corners = [(-half, -half), (half, -half), (half, half), (-half, half)]
    return [geodetic((east + x, north + y, 0))[:2] for x, y in corners]


AREAS = {
    "the prison": square(0, 0, 100),
    "the yard": square(50, 0, 10),
    "the farm": square(0, 500, 20),
}
CAMERAS = {"Gate": geodetic((-300, 0, 0))[:2], "Tower": geodetic((-300, 100, 0))[:2]}


@pytest.mark.parametrize(
    ("east", "north", "error", "words"),
    [
        (50, 0, 2, "over the yard"),
        (58, 0, 5, "over or near the yard"),
        (0, 0, 2, "over the prison"),
        (103, 0, 5, "over or near the prison"),
        (130, 140, 2, "50 m north-east of the prison"),
        (0, 420, 2, "60 m south of the farm"),
        (-300, 90, 2, "90 m north of Gate"),
    ],
)
def test_a_place_is_given_from_the_nearest_area_or_a_camera_that_saw_it(east, north, error, words):
    assert (
        Landmarks(AREAS, CAMERAS).place(*geodetic((east, north, 0))[:2], error, ["Gate"]) == words
    )
