"""`plot`: choosing the figures, and writing them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack, get_args

import numpy as np

from ebbtrace.analysis.inspection import inspection_of
from ebbtrace.choices import DEFAULT_TARGET, EngineName, ReadOptions, check_choice
from ebbtrace.engine.choice import on_engine
from ebbtrace.errors import InputError
from ebbtrace.lessons.course import readout_of
from ebbtrace.logs.matching import spelt_as
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.transfer import unit_transfer
from ebbtrace.names import as_listed
from ebbtrace.storage.outputs import OWNER_ONLY, PathLike, check_target, write_bytes
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_client.plots.calibration import calibration
from ebbtrace_client.plots.choices import Format, Kind
from ebbtrace_client.plots.forgetting import forgetting
from ebbtrace_client.plots.learner import course, learner_in
from ebbtrace_client.plots.lettering import Lettering
from ebbtrace_client.plots.sheet import MOST_PANELS, Plots
from ebbtrace_client.plots.transfer import transfer

_OF_MODEL = ("transfer", "forgetting")


@on_engine
def plot(
    model: ModelSource,
    log: LogSource | None = None,
    *,
    learner: str | int | None = None,
    kind: Kind | None = None,
    only: str | Sequence[str] = (),
    out: PathLike | None = None,
    format: Format = "png",
    force: bool = False,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> Plots:
    """Draw a model, and give a dict of matplotlib figures by their kind.

    A model alone gives "transfer" and "forgetting". A log adds "calibration", and the id or name
    of a `learner` in it adds "learner". `kind` keeps just one of these. `only` names up to twelve
    concepts to show, in all but calibration. With `out`, each figure is also written into that
    folder, as a file of the given `format`. `force` replaces files that are there.
    """
    kinds = _kinds(kind, log is not None, learner is not None)
    check_choice("format", format, Format)
    files = {} if out is None else {each: file_of(out, each, format) for each in kinds}
    if out is not None:
        check_target(Path(out), force=True, folder=True)
    for path in files.values():
        check_target(path, force)
    model, plots = load_model(model), Plots()
    answers = None if log is None else read_log(log, **reading)
    known, standing = model.curriculum.concepts, None
    if answers is not None and "learner" in kinds:
        standing = Standing.read(model, answers, None, DEFAULT_TARGET, {}, {}, is_quiet=True)
    concepts = standing.concepts if standing else known
    chosen, names = _chosen(only, concepts), Lettering(concepts, model.curriculum.stated.concepts)
    if of_model := [each for each in kinds if each in _OF_MODEL]:
        # The log may have concepts that the model lacks, which come after its own.
        own = [concept for concept in chosen if concept < len(known)]
        gains, is_known = unit_transfer(model), np.isin(known, [*readout_of(model).concepts])
        given = model, inspection_of(model, gains), is_known, names, own
        for each in of_model:
            plots[each] = transfer(gains, *given) if each == "transfer" else forgetting(*given)
            plots[each].is_personal = bool(model.publicity.secret)
    if answers is not None and "calibration" in kinds:
        plots["calibration"] = calibration(model, spelt_as(answers, model.curriculum))
    if standing:
        plots["learner"] = course(standing, learner_in(standing.log, str(learner)), names, chosen)
    # All are rendered first, so that a failure leaves no mixture of old files and new.
    for each, content in {each: plots[each].as_bytes(format) for each in files}.items():
        write_bytes(files[each], content, OWNER_ONLY if plots[each].is_personal else 0o666)
    return plots


def file_of(folder: PathLike, kind: str, format: Format) -> Path:
    return Path(folder, f"{kind}.{format}")


def _kinds(kind: Kind | None, has_log: bool, has_learner: bool) -> list[str]:
    if kind is not None:
        check_choice("kind", kind, Kind)
    if not has_log and (has_learner or kind in ("calibration", "learner")):
        raise InputError("That plot needs answers. Give a log after the model.")
    if kind == "learner" and not has_learner:
        raise InputError("That plot is of one learner. Give their id with --learner.")
    possible = {"calibration": has_log, "learner": has_learner}
    return [kind] if kind else [each for each in get_args(Kind) if possible.get(each, True)]


def _chosen(only: str | Sequence[str], concepts: tuple[str, ...]) -> list[int]:
    names = [only] if isinstance(only, str) else [*map(str, only)]
    spelling = as_listed(names, concepts)
    if unknown := [name for name in names if name not in spelling]:
        raise InputError(
            f"There is no concept {unknown[0]!r}. "
            f"Give --only a name that `ebbtrace inspect` lists, such as {concepts[0]!r}."
        )
    if len(chosen := sorted({*map(concepts.index, spelling.values())})) > MOST_PANELS:
        raise InputError(
            f"--only takes up to {MOST_PANELS} concepts. Draw the rest in a second go."
        )
    return chosen
