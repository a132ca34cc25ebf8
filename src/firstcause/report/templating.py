"""Filling the HTML templates. Markup in a value is escaped, and control characters spelled out."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from firstcause.core.spelling import counted
from firstcause.core.text import in_words, printable
from firstcause.core.version import __version__
from firstcause.report import wording
from firstcause.report.figures import ROLE_COLOURS


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("firstcause.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        chance=wording.chance,
        in_words=in_words,
        count="{:,}".format,
        counted=counted,
    )
    environment.globals.update(version=__version__, role_colours=ROLE_COLOURS)
    return environment


def _visible(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
