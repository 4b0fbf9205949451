"""Text of the user's own, in which `{camera}` stands for an event's value and stays text."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

from skyspeck.outputs.publishers.events import Box, CameraPosition, Event, IncidentPosition, summary

FIELD = re.compile(r"\{([A-Za-z_][\w.]*)\}")
GROUPS = {"box": Box, "camera_position": CameraPosition, "position": IncidentPosition}
FIELDS = {
    "summary",
    *Event.__annotations__,
    *(f"{name}.{key}" for name, group in GROUPS.items() for key in group.__annotations__),
}
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def for_url(text: str) -> str:
    """A server would take a name of dots alone for a step along the path."""
    return quote(text if text.strip(".") else "_" * len(text), safe="")


def escaping_for(content_type: str) -> Callable[[str], str]:
    if "json" in (kind := content_type.lower()):
        return lambda text: json.dumps(text)[1:-1]
    if "xml" in kind or "html" in kind:
        return lambda text: escape(NOT_IN_XML.sub("", text), {'"': "&quot;", "'": "&#39;"})
    if "x-www-form-urlencoded" in kind:
        return lambda text: quote(text, safe="")
    if kind.startswith("text/plain"):
        return lambda text: " ".join(text.splitlines())
    raise ValueError(
        "a body of text needs a Content-Type in headers that says how to escape its values: "
        "JSON, XML, application/x-www-form-urlencoded or text/plain"
    )


def check_fields(template: object) -> None:
    for name in FIELD.findall(str(template)):
        if name not in FIELDS:
            raise ValueError(f"{{{name}}} is neither {{summary}} nor a key of an event")


def filled_text(template: str, event: Event, escaping: Callable[[str], str]) -> str:
    return FIELD.sub(lambda field: escaping(_as_text(_value(event, field[1]))), template)


def filled_json(template: Any, event: Event) -> Any:
    """A string that is one field and no more takes that value's own type."""
    if isinstance(template, dict):
        return {key: filled_json(inner, event) for key, inner in template.items()}
    if isinstance(template, list):
        return [filled_json(inner, event) for inner in template]
    if not isinstance(template, str):
        return template
    field = FIELD.fullmatch(template)
    return _value(event, field[1]) if field else filled_text(template, event, str)


def _value(event: Event, name: str) -> Any:
    """The field's value, or None if this kind of event lacks it."""
    if name == "summary":
        return summary(event)
    key, _, inner = name.partition(".")
    value: Any = event.get(key)
    return value.get(inner) if value and inner else value


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_text, value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
