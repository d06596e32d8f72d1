"""Putting the page together, and writing it."""

import base64
import hashlib
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Unpack

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ebbtrace.choices import DEFAULT_TARGET, EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.logs.reader import LogSource
from ebbtrace.logs.sources import OWN_PAGE
from ebbtrace.model.file import ModelSource
from ebbtrace.storage.outputs import OWNER_ONLY, PathLike, check_target, write_bytes
from ebbtrace_client.mastery.cutoff import When
from ebbtrace_client.mastery.standing import WIDE, Standing
from ebbtrace_client.report import evidence, wording
from ebbtrace_client.report.payload import payload
from ebbtrace_client.report.remarks import Remarks

_PACKAGE = "ebbtrace_client.report"
_SCRIPTS = ("figures", "lists", "help", "changes", "heat", "learner", "place", "page")
"""These are joined into one module, in which each may use what the ones before it define."""


@on_engine
def report(
    model: ModelSource,
    log: LogSource,
    out: PathLike,
    *,
    at: When | None = None,
    target: float = DEFAULT_TARGET,
    title: str = "Class report",
    class_: str | None = None,
    school: str | None = None,
    force: bool = False,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> dict[str, object]:
    """Write a self-contained HTML page on the class in `log`, readable only by its owner.

    `out` is the file, which only `force` replaces, and `title` heads the page.
    `at`, `target`, `class_` and `school` are as for `mastery`, and the last two leave every other
    learner out of the file. Returns what the page covers and the data support.
    """
    check_target(Path(out), force)
    standing = Standing.read(model, log, at, target, {"class": class_, "school": school}, reading)
    only = [name for name in (school, class_) if name]
    page = render(standing, title, only, Remarks.on(standing.whole, named=not only))
    write_bytes(out, page, OWNER_ONLY)
    return {**standing.facts(), "concepts": len(standing.log.concepts), "bytes": len(page)}


def render(standing: Standing, title: str, only: list[str], remarks: Remarks) -> bytes:
    script, names = (
        "\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
        wording.Names(standing.log),
    )
    return _filled(
        "page.html",
        names.concept,
        title=title,
        remarks=remarks,
        standing=standing,
        today=wording.day(standing, 0, year=True) if standing.moment is not None else None,
        wide=round(100 * WIDE),
        only=only,
        graph=evidence.transfer_graph(standing),
        calibration=evidence.calibration(standing),
        data=payload(standing, names),
        script=Markup(script),
        script_hash=_hash(script),
    )


def render_without_answers(title: str, remarks: Remarks) -> bytes:
    """Give the page of a class in which nobody has answered."""
    return _filled("no_answers.html", str, title=title, remarks=remarks, script=None)


def _filled(template: str, concept: Callable[[str], str], **values: object) -> bytes:
    environment = Environment(
        loader=PackageLoader(_PACKAGE, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "counted": wording.counted,
        "concept": concept,
    }
    style = _asset("page.css")
    values |= {"own_page": Markup(OWN_PAGE), "style": Markup(style), "style_hash": _hash(style)}
    return environment.get_template(template).render(values).encode(errors="replace")


def _asset(name: str) -> str:
    return files(_PACKAGE).joinpath("assets", name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
