"""A whole study in one call: `simulate` for every combination of settings, over several seeds."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import TypeAlias, TypeVar, Unpack

import pandas as pd

from ebbtrace.choices import (
    DEFAULT_DELTA,
    DEFAULT_EPSILON,
    DEFAULT_SEEDS,
    DISTRICT_LEARNERS,
    EngineName,
    Partition,
    Preset,
    ReadOptions,
    SchemeName,
    SplitBy,
    SweepScore,
    check_choice,
)
from ebbtrace.engine.choice import on_engine
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.reader import LogSource
from ebbtrace.progress import logger, track
from ebbtrace.storage.outputs import PathLike, replacing, write_csv
from ebbtrace_simulations.federation.averaging import AnyStrategy, by_name
from ebbtrace_simulations.federation.settings import Material, Settings, gather
from ebbtrace_simulations.sweeps.grid import cells_of, values_of
from ebbtrace_simulations.sweeps.picture import draw
from ebbtrace_simulations.sweeps.planning import Plan
from ebbtrace_simulations.sweeps.store import PLOT, TABLE, Store
from ebbtrace_simulations.sweeps.workers import finished

_Value = TypeVar("_Value")
Values: TypeAlias = _Value | Iterable[_Value]


@on_engine
def sweep(
    log: LogSource | None = None,
    *,
    epsilon: Values[float] = DEFAULT_EPSILON,
    delta: Values[float] = DEFAULT_DELTA,
    schools: Values[int | None] = None,
    partition: Values[Partition | None] = None,
    split: Values[SplitBy | None] = None,
    folds: Values[int | None] = None,
    rounds: Values[int | None] = None,
    sample: Values[float] = 1.0,
    dropout: Values[float] = 0.0,
    learners: Values[int] = DISTRICT_LEARNERS,
    preset: Values[Preset] = "default",
    scheme: Values[SchemeName | None] = None,
    devices: Values[bool] = False,
    strategies: AnyStrategy | Sequence[AnyStrategy] = (),
    tuned: bool = True,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    curriculum: TableSource | None = None,
    out: PathLike | None = None,
    score: SweepScore = "auc",
    force: bool = False,
    workers: int | None = None,
    device: str = "cpu",
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Give the scores of `simulate`, with a row for each combination, seed and way of training.

    `epsilon`, `delta`, `schools`, `partition`, `split`, `folds`, `rounds`, `sample`, `dropout`,
    `learners`, `preset`, `scheme` and `devices` each take one of `simulate`'s values, or a list.
    `strategies` and `curriculum` are as for `simulate`.
    `tuned` is whether each school also tunes the shared models, which takes much of the time.
    `seeds` is a number of seeds, counted from 0, or a list of them.
    `out` is a folder for the table and a plot of the `score`. Each training is kept there as it
    ends, so the same call resumes. `force` lets them replace the table and plot of another sweep.
    `workers` is the number of processes on this machine. By default there is one for each core,
    unless RAY_ADDRESS is set or Ray is initialised: then the log and the work go to that cluster.
    """
    check_choice("The score", score, SweepScore)
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    # Each of the settings is a keyword of the same name.
    keywords = locals() | {"tuned": bool(tuned)}
    cells = cells_of(
        {f.name: keywords[f.name] for f in fields(Settings) if f.name != "seed"}, seeds
    )
    if log is not None and any(cell.learners != DISTRICT_LEARNERS for cell in cells):
        raise InputError("--learners is the size of a generated district. Drop it, or the log.")

    @cache
    def gathered(district: Settings) -> Material:
        return gather(log, district, curriculum, reading)[0]

    def material_of(cell: Settings) -> Material:
        district = Settings(learners=cell.learners, schools=cell.schools, seed=cell.seed)
        return gathered(district if log is None else Settings())

    with_devices = [*map(bool, values_of("devices", devices))]
    plan = Plan(cells, with_devices, by_name(strategies), material_of, device)
    store = None if out is None else Store(Path(out), plan.key(), force)
    scores = {key: found for key in plan.works if store and (found := store.find(key))}
    if scores:
        logger.info("%d of the %d trainings are done already", len(scores), len(plan.works))
    left = {key: work for key, work in plan.works.items() if key not in scores}
    if left:
        ticks = track(left, f"Running {len(left):,} trainings", len(left))
        with closing(finished(left, workers, device)) as done:
            for _, (key, found) in zip(ticks, done, strict=True):
                scores[key] = found
                if store:
                    store.keep(key, found)

    table = plan.table(scores)
    if store:
        store.claim()
        write_csv(store.folder / TABLE, table)
        with replacing(store.folder / PLOT) as draft:
            draw(table, score).savefig(draft, format="png", dpi=150)
    return table
