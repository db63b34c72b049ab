"""What the HTML pages share: their templates' settings, and pictures held inside them."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from rxcore.runtime.version import __version__


def filled(template: str, filters: Mapping[str, Callable[..., str]], **values: Any) -> str:
    """Fill a template of this folder. It escapes every value, so users' text stays text."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(filters)
    return environment.get_template(template).render(version=__version__, **values)


def data_url(figure: Figure) -> str:
    """Return a figure as the source of an image."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110, bbox_inches="tight")
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
