"""Writes a self-contained HTML page, in which users' text stays text."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from skyspeck.outputs.files.style import clock, colour_of
from skyspeck.outputs.files.views import data_url


def write_page(path: Path, template: str, **parts: Any) -> None:
    """Writes the page piece by piece, since an archive's pictures would not fit in memory."""
    _template(template).stream(**parts).dump(str(path), "utf-8", "backslashreplace")


def page_bytes(template: str, **parts: Any) -> bytes:
    return _template(template).render(**parts).encode(errors="backslashreplace")


def _template(name: str) -> jinja2.Template:
    """`name` is a file's place in the package."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("skyspeck", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        clock=clock,
        colour=lambda label: f"#{bytes(colour_of(label)).hex()}",
        embedded=data_url,
        file_name=lambda name: Path(name).name,
        link=lambda name: "./" + quote(name),
    )
    return templates.get_template(name)
