"""The program that a runtime follows for each kind of round."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ebbtrace.errors import RunError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.gateway_file import Gateway
from ebbtrace.federation.rounds.apart import refuse_long_reports
from ebbtrace.federation.rounds.calibrating import Eases, Offsets
from ebbtrace.federation.rounds.items import ItemSums
from ebbtrace.federation.rounds.judging import Judging
from ebbtrace.federation.rounds.kind import Kind
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.rounds.steps import NoisyStep
from ebbtrace.federation.terms import Terms
from ebbtrace.model.counters import TALLY
from ebbtrace.model.verdict import CONTROLS
from ebbtrace_client.device.graphs.inputs import STATE
from ebbtrace_client.device.graphs.rounds.inputs import Run

PREFIX = "part_"
"""The name of each of these graphs begins with this in a bundle."""


class Program(NamedTuple):
    """The graphs of a task. All but the `end` are followed once for each of its runs."""

    start: Sequence[str]
    forward: Sequence[str]
    """These run on each segment in turn."""
    reverse: Sequence[str]
    """These then run on each segment from its checkpoint, last first."""
    end: Sequence[str]
    """This makes the `part` from the sums."""


def setting_of(gateway: Gateway) -> Setting:
    """Give a run with every kind of round. No part depends on the terms that are made up here."""
    curriculum, budget = gateway.curriculum, Budget(epsilon=gateway.epsilon, delta=gateway.delta)
    setting = Setting(
        curriculum, Terms.of(curriculum, gateway.architecture, 1, budget, colluders=0)
    )
    refuse_long_reports(setting, "export without --gateway")
    return setting


def kinds_of(setting: Setting) -> dict[str, Kind]:
    return {kind.task: kind for kind in rounds_of(setting)}


def program_of(kind: Kind, setting: Setting) -> Program:
    ode = ["tables", "sweep"]
    corrected = [*ode, "recall", "count", "store"] if setting.terms.architecture.bound else ode
    match kind:
        case NoisyStep():
            back = [*ode, "sweep_reverse", "gradient"]
            return Program(["start"], [*corrected, "practice"], back, ["end_gradient"])
        case ItemSums():
            return Program(["start"], [*corrected, "surprise"], [], ["end_items"])
        case Judging():
            return Program(["start"], [*ode, "loss"], [], ["end_judge"])
        case Eases():
            return Program(["readout"], ["typical"], [], ["end_eases"])
        case Offsets():
            return Program(["readout"], ["pairs", "mark", "returns"], [], ["end_offsets"])
    raise RunError(f"Devices have no task {kind.task!r}. Give it a program in {__name__}.")


def described(setting: Setting) -> dict[str, Any]:
    """Give the manifest's `parts`."""
    return {
        "clock": setting.terms.architecture.clock,
        "concepts": setting.curriculum.concepts,
        "items": setting.curriculum.items,
        "checkpointed": STATE,
        "tally": len(TALLY),
        "tasks": {task: _task(kind, setting) for task, kind in kinds_of(setting).items()},
    }


def _task(kind: Kind, setting: Setting) -> dict[str, Any]:
    stages = program_of(kind, setting)._asdict()
    return {
        **dict(zip(("parameters", "size"), kind.sizes(setting), strict=True)),
        **{stage: [PREFIX + name for name in names] for stage, names in stages.items()},
        "runs": [
            {"given": _as_lists(run), "shuffles": shuffles}
            for run, shuffles in _runs(kind, setting.stepped.layout.size)
        ],
    }


def _as_lists(run: Run) -> dict[str, list[float]]:
    rows = {name: v if isinstance(v, tuple) else (v,) for name, v in run._asdict().items()}
    return {name: [*map(float, row)] for name, row in rows.items()}


def _runs(kind: Kind, size: int) -> list[tuple[Run, str | None]]:
    """List a task's runs, each with what the runtime shuffles for it: "gaps" or "answers"."""
    plain = Run(model_at=0, items_at=kind.models_sent * size)
    if isinstance(kind, NoisyStep):
        has_gaps, has_transfer = not kind.history_control, not kind.model_control
        return [(plain._replace(has_gaps=has_gaps, has_transfer=has_transfer), None)]
    if not isinstance(kind, Judging):
        return [(plain, None)]
    # Each has its column of `training.controls.gains`. They come in the order in which it draws.
    controls = {
        5: (plain, "answers"),
        2: (plain, "gaps"),
        0: (plain._replace(has_gaps=False), None),
        1: (plain._replace(has_gaps=False, model_at=size), None),
        3: (plain._replace(has_transfer=False), None),
        4: (plain._replace(has_transfer=False, model_at=2 * size), None),
    }
    return [(plain._replace(gain_weights=(-1,) * CONTROLS), None)] + [
        (run._replace(gain_weights=tuple(int(n == column) for n in range(CONTROLS))), shuffles)
        for column, (run, shuffles) in controls.items()
    ]
