"""From a sweep's combinations to its trainings, and from their scores to its table."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ebbtrace.engine.choice import engine_name
from ebbtrace.progress import logger
from ebbtrace.training.metrics import Scores
from ebbtrace_simulations.federation.averaging import AnyStrategy
from ebbtrace_simulations.federation.experiment import Experiment, Rows
from ebbtrace_simulations.federation.settings import Material, Settings
from ebbtrace_simulations.sweeps.grid import Job
from ebbtrace_simulations.sweeps.store import code_digest, digest, material_digest
from ebbtrace_simulations.sweeps.work import Work

SCORES = (*Scores.__annotations__, "epsilon_spent")


class Plan:
    """Making one checks every combination, so that no mistake waits behind hours of training."""

    def __init__(
        self,
        cells: list[Settings],
        devices: list[bool],
        strategies: Mapping[str, AnyStrategy],
        material_of: Callable[[Settings], Material],
        device: str,
    ) -> None:
        self.works: dict[str, Work] = {}
        self._rows: list[tuple[dict[str, Any], list[str]]] = []
        # Not from the table, where a setting that is left out may follow another, or the seed.
        asked = pd.DataFrame(map(asdict, cells)).drop(columns="seed").nunique(dropna=False)
        self._varied = [*asked.index[asked > 1], *["devices"] * (len(devices) > 1)]
        digests: dict[int, str] = {}
        context = code_digest(), device, engine_name(device)
        # Nothing can tell whether an object's code has changed, so its scores are never reused.
        once = secrets.token_hex()

        def key_of(way: str, cell: Settings, name: str = "") -> str:
            material, strategy = material_of(cell), strategies.get(name)
            if id(material) not in digests:
                digests[id(material)] = material_digest(material)
            job = Job.of(way, cell, material.is_generated, name)
            is_object = not isinstance(strategy, str | None)
            key = digest(job, digests[id(material)], context, once * is_object)
            self.works[key] = Work(job, material, strategy)
            return key

        @cache
        def checked(cell: Settings) -> tuple[dict[str, Any], bool]:
            """Give what the log makes of the settings, and whether a private run is possible."""
            material = material_of(cell)
            run = Experiment(material, cell, device)
            run.check(strategies.values(), any(devices))
            return {
                "schools": cell.schools or len(np.unique(run.school_of)),
                "partition": run.partition,
                "split": run.split,
                "learners": len(material.answers.learners),
                "scheme": run.last.architecture.scheme,
            }, run.can_be_private

        is_short = False
        for cell in cells:
            is_generated = material_of(cell).is_generated
            settled, can_be_private = checked(Job.of("federated", cell, is_generated).settings)
            is_short |= not can_be_private
            for with_devices in devices:
                first = ["alone", *["private"] * can_be_private, *["devices"] * with_devices]
                keys = [
                    *(key_of(way, cell) for way in first),
                    *(key_of("strategy", cell, name) for name in strategies),
                    *(key_of(way, cell) for way in ("federated", "central")),
                ]
                columns = asdict(cell) | settled | {"devices": with_devices}
                del columns["tuned"]
                columns["seed"] = columns.pop("seed")
                self._rows.append((columns, keys))
        if is_short:
            logger.warning("Where fewer than three schools answer, there are no private rows.")

    def key(self) -> str:
        return digest(self._rows)

    def table(self, scores: Mapping[str, Rows]) -> pd.DataFrame:
        def rows() -> Iterator[dict[str, Any]]:
            for columns, keys in self._rows:
                for key in keys:
                    for training, found in scores[key].items():
                        own = found | {"epsilon_spent": found.get("epsilon")}
                        yield columns | {"training": training} | {s: own[s] for s in SCORES}

        # Two cells are the same when one leaves to the log what the other spells out.
        table = pd.DataFrame(rows()).drop_duplicates(ignore_index=True)
        kinds = {"auc": "float", "epsilon_spent": "float", "folds": "Int64", "rounds": "Int64"}
        table = table.astype(kinds)
        table.attrs["varied"] = self._varied
        return table
