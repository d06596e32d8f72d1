"""A whole federation on one machine, beside what each school and a pooled log would achieve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from ebbtrace.choices import (
    DEFAULT_CLASSES,
    DEFAULT_DELTA,
    DEFAULT_EPSILON,
    DISTRICT_LEARNERS,
    EngineName,
    Partition,
    Preset,
    ReadOptions,
    SchemeName,
    SplitBy,
)
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import InputError
from ebbtrace.lessons.calibration import with_readout
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.reader import LogSource
from ebbtrace.model.model import Model
from ebbtrace.model.transfer import reconciled
from ebbtrace.showing import Rows, ShownAsTable
from ebbtrace.training.counting import publicity_of
from ebbtrace.training.fitting import usable_device, warn_if_too_small
from ebbtrace.training.metrics import Scores
from ebbtrace_simulations.federation.averaging import AnyStrategy, by_name
from ebbtrace_simulations.federation.experiment import Experiment
from ebbtrace_simulations.federation.findings import findings
from ebbtrace_simulations.federation.next_weeks import (
    NextWeeks,
    draw_classes,
    next_weeks,
    ways_of_a_class,
)
from ebbtrace_simulations.federation.settings import Settings, gather


@dataclass(frozen=True, repr=False)
class Simulation(ShownAsTable):
    scores: dict[str, Mapping[str, Any] | None]
    """Each way of training is scored on all held-out answers. Private ways need three schools."""
    by_round: list[Scores]
    """The shared model's scores after each round. They are shown, and decide nothing."""
    model: Model
    """The shared model, trained without noise."""
    private_model: Model | None
    """The private run's model. Its noise is seeded and protects nobody, so it has no such label."""
    setting: dict[str, Any]
    findings: dict[str, dict[str, Any]]
    """The edges, rates and verdicts of the private and pooled models, and a cohort's true ones."""
    next_weeks: list[NextWeeks]
    """How classes forecast their next weeks. It is empty if the log has no class to hold out."""

    def summary(self) -> dict[str, Any]:
        return {
            **self.scores,
            **self.setting,
            "next_weeks": self.next_weeks,
            "findings": self.findings,
            "by_round": self.by_round,
        }

    def _table(self) -> Rows:
        rows = (
            (way, own["auc"], own["log_loss"]) if own else (way, "needs three schools", None)
            for way, own in self.scores.items()
        )
        return [("Training", "AUC", "Log loss"), *rows]


@on_engine
@keeping_cores()
def simulate(
    log: LogSource | None = None,
    *,
    schools: int | None = None,
    partition: Partition | None = None,
    split: SplitBy | None = None,
    folds: int | None = None,
    rounds: int | None = None,
    epsilon: float = DEFAULT_EPSILON,
    delta: float = DEFAULT_DELTA,
    sample: float = 1.0,
    dropout: float = 0.0,
    strategies: AnyStrategy | Sequence[AnyStrategy] = (),
    learners: int = DISTRICT_LEARNERS,
    classes: int = DEFAULT_CLASSES,
    fifths: Sequence[int] = (1,),
    devices: bool = False,
    device: str = "cpu",
    curriculum: TableSource | None = None,
    preset: Preset = "default",
    scheme: SchemeName | None = None,
    seed: int = 0,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> Simulation:
    """Divide `log`, or a generated cohort, among schools, and train it in every way.

    Without a `partition`, the log's own schools are used, unless it has none or `schools` is set.
    `split` holds out a fifth by `learner`, `time` or `question`, if the log has no such column.
    `folds` asks for cross-validation, as in `compare`. The scores are then over all folds, and
    the models, the findings and the classes are the last fold's.
    `rounds` is the number of training rounds, and `epsilon` and `delta` the private run's budget.
    `curriculum`, `preset` and `scheme` are as for `fit`.
    `sample` and `dropout` thin out each round. `strategies` are Flower's, to compare with ours:
    `fedavg`, `fedprox`, `fedadam`, or any object from `flwr.serverapp.strategy`, which is copied.
    `learners` is the size of the generated cohort. Up to `classes` held-out classes forecast the
    next fifth of their course, after each number of `fifths` of it.
    `devices` adds a private run in which each learner is a device, behind one gateway.
    """
    if classes < 0 or not set(fifths) <= {1, 2, 3, 4}:
        raise InputError("--classes must be 0 or more, and --fifths from 1 to 4.")
    named = by_name(strategies)
    settings = Settings(
        epsilon=epsilon,
        delta=delta,
        schools=schools,
        partition=partition,
        split=split,
        folds=folds,
        rounds=rounds,
        sample=sample,
        dropout=dropout,
        learners=learners,
        preset=preset,
        scheme=scheme,
        seed=seed,
    )
    material, cohort = gather(log, settings, curriculum, reading)
    run, answers = Experiment(material, settings, device), material.answers
    warn_if_too_small(usable_device(device), answers)
    run.check(named.values(), devices)
    last = run.last

    scores: dict[str, Mapping[str, Any] | None] = {**run.score_alone()}
    judged = dict[str, Model]()
    if run.can_be_private:
        scores |= run.score_private()
        judged["private"] = last.private
    else:
        scores |= {"private": None, "private_tuned": None}
    if devices:
        scores |= run.score_devices()
        judged["devices"] = last.on_devices[0]
    for name, strategy in named.items():
        scores |= run.score_strategy(name, strategy)
    scores |= run.score_federated() | run.score_central()

    as_sent, central = last.as_sent if run.can_be_private else None, last.central
    ways = ways_of_a_class(as_sent, seed, preset, scheme) | {"central": lambda _: central}
    held_classes = draw_classes(answers, last.trial.is_test, run.school_of, classes, seed)
    weeks = (next_weeks(held_classes, ways, seen) for seen in sorted(set(fifths)))
    # Without a curriculum, these schools' names are only the log's.
    publicity = publicity_of(last.pooled, last.names, is_listed=curriculum is not None)
    # The run without noise trains on every learner, so its verdict is the pooled log's.
    shared = reconciled(replace(last.by_round[-1], verdict=central.verdict, publicity=publicity))
    return Simulation(
        scores=scores,
        by_round=run.score_rounds(),
        model=with_readout(shared, last.pooled, seed),
        private_model=replace(last.private, publicity=publicity) if run.can_be_private else None,
        findings=findings(judged | {"central": central}, cohort),
        next_weeks=[found for found in weeks if found],
        setting={
            "learners": len(answers.learners),
            "answers": int(answers.is_answer.sum()),
            "schools": last.clients.count,
            "partition": run.partition,
            "split": run.split,
            "folds": len(run.folds),
            "rounds": len(last.by_round),
            "batched": last.batched,
            "most_classes": classes,
            "seed": seed,
        },
    )
