"""Located incidents as CSV, GeoJSON and KML."""

import csv
import html
import io
import json
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skyspeck.fusion.geoid import sea_level
from skyspeck.fusion.incidents import Incident, Position
from skyspeck.outputs.files.table import as_text

VERSION = 1
POSITION_COLUMNS = (
    "latitude",
    "longitude",
    "altitude",
    "error",
    "height",
    "speed",
    "course",
    "climb",
)
COLUMNS = (
    *("time", "incident", *POSITION_COLUMNS),
    *("fix", "label", "certainty", "cameras", "camera", "azimuth", "elevation"),
)
LONGEST_GAP_S = 2.0
"""A line on the map is broken where the position was not known for longer."""


def as_csv(incidents: Sequence[Incident]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for incident in incidents:
        camera, azimuth, elevation = next(iter(incident.bearings), ("", None, None))
        writer.writerow(
            (
                incident.time,
                incident.id,
                *(getattr(incident.position, name, None) for name in POSITION_COLUMNS),
                "position" if incident.position else "bearing",
                as_text(incident.label),
                incident.certainty,
                len(incident.bearings),
                as_text(camera),
                azimuth,
                elevation,
            )
        )
    return text.getvalue()


def as_geojson(incidents: Sequence[Incident]) -> str:
    """A feature for each incident. One that only ever had a bearing has no geometry."""
    features = []
    for last, stretches in _paths(incidents):
        lines = [[_coordinates(x, x.altitude) for x in stretch] for stretch in stretches]
        properties = {
            "incident": last.id,
            "label": last.label,
            "certainty": last.certainty,
            "cameras": last.cameras,
            "start": round(last.start, 3),
            "end": last.time,
            "times": [[position.time for position in stretch] for stretch in stretches],
            "errors": [[position.error for position in stretch] for stretch in stretches],
        }
        geometry = {"type": "MultiLineString", "coordinates": lines} if lines else None
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return (
        json.dumps({"type": "FeatureCollection", "version": VERSION, "features": features}) + "\n"
    )


def as_kml(incidents: Sequence[Incident]) -> str:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    for last, stretches in _paths(incidents):
        mark = SubElement(document, "Placemark")
        SubElement(mark, "name").text = f"Incident {last.id}"
        SubElement(mark, "description").text = html.escape(
            f"{last.certainty or ''} {last.label} from {last.start:.1f} to {last.time:.1f} s, "
            f"seen by {', '.join(last.cameras)}{'' if stretches else '; bearing only'}".strip()
        )
        lines = SubElement(mark, "MultiGeometry") if stretches else mark
        for stretch in stretches:
            line = SubElement(lines, "LineString")
            SubElement(line, "altitudeMode").text, heights = _kml_heights(stretch)
            points = (",".join(map(str, x)) for x in map(_coordinates, stretch, heights))
            SubElement(line, "coordinates").text = " ".join(points)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _kml_heights(stretch: Sequence[Position]) -> tuple[str, list[float]]:
    """KML's altitudes count from the sea. Without any, the lowest camera stands for the ground."""
    sea = sea_level(stretch[0].latitude, stretch[0].longitude)
    if above_sea := [round(x.altitude - sea, 2) for x in stretch if x.altitude is not None]:
        return "absolute", above_sea
    return "relativeToGround", [x.height for x in stretch]


def _coordinates(position: Position, height: float | None) -> list[float]:
    return [position.longitude, position.latitude, *([] if height is None else [height])]


def _paths(incidents: Sequence[Incident]) -> Iterator[tuple[Incident, list[list[Position]]]]:
    """Each incident as it last stood, and the unbroken stretches of its path."""
    by_id: dict[str, list[Incident]] = {}
    for incident in incidents:
        by_id.setdefault(incident.id, []).append(incident)
    for steps in by_id.values():
        stretches: list[list[Position]] = []
        for position in (step.position for step in steps if step.position):
            if not stretches or position.time - stretches[-1][-1].time > LONGEST_GAP_S:
                stretches.append([])
            stretches[-1].append(position)
        last = steps[-1]._replace(start=min(step.start for step in steps))
        yield last, [x * 2 if len(x) == 1 else x for x in stretches]  # A line needs two points.
