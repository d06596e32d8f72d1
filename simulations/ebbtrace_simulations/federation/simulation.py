"""A whole federation on one machine, beside what each school and a pooled log would achieve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from ebbtrace.choices import (
    DEFAULT_CLASSES,
    DEFAULT_EPSILON,
    DISTRICT_LEARNERS,
    LEAST_DEVICES,
    EngineName,
    Partition,
    Preset,
    ReadOptions,
    SchemeName,
    StrategyName,
    check_choice,
)
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.encoding import has_rests
from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import LEAST_SCHOOLS, MOST_ROUNDS, PLANNED, Terms
from ebbtrace.lessons.calibration import with_readout
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.model import Model
from ebbtrace.model.transfer import reconciled
from ebbtrace.storage.documents import explaining
from ebbtrace.training.counting import publicity_of
from ebbtrace.training.fitting import fit_log, usable_device, warn_if_too_small, with_curriculum
from ebbtrace.training.metrics import Scores
from ebbtrace_client.school.tuning import tune_log
from ebbtrace_simulations.cohorts.generator import generate_cohort
from ebbtrace_simulations.cohorts.partitions import (
    DEFAULT_SCHOOLS,
    assign_schools,
    held_out,
    kept_back,
)
from ebbtrace_simulations.federation.averaging import average
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.devices import federate_devices, lone_gateway, new_like
from ebbtrace_simulations.federation.findings import findings
from ebbtrace_simulations.federation.in_process import federate
from ebbtrace_simulations.federation.next_weeks import (
    NextWeeks,
    draw_classes,
    next_weeks,
    ways_of_a_class,
)
from ebbtrace_simulations.federation.trial import Trial

_MOST_NODES = 20
"""More clients than this advance in one batched solve, and not message by message."""
_DISTRICT: dict[str, Any] = {"concepts": 10, "items": 30}
"""The generated cohort takes one course, whose ten topics have 30 questions each."""


@dataclass(frozen=True)
class Simulation:
    scores: dict[str, Mapping[str, Any] | None]
    """Each way of training is scored on all held-out answers. Private ways need three schools."""
    by_round: list[Scores]
    """The shared model's scores after each round. They are shown, and decide nothing."""
    model: Model
    """The shared model."""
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


@on_engine
def simulate(
    log: LogSource | None = None,
    *,
    schools: int | None = None,
    partition: Partition | None = None,
    rounds: int | None = None,
    epsilon: float = DEFAULT_EPSILON,
    sample: float = 1.0,
    dropout: float = 0.0,
    strategies: Sequence[StrategyName] = (),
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
    `rounds` is the number of training rounds, and `epsilon` the private run's budget.
    `curriculum`, `preset` and `scheme` are as for `fit`.
    `sample` and `dropout` thin out each round. `strategies` are Flower's, to compare with ours.
    `learners` is the size of the generated cohort. Up to `classes` held-out classes forecast the
    next fifth of their course, after each number of `fifths` of it.
    `devices` adds a private run in which each learner is a device, behind one gateway.
    """
    if rounds is not None and not 1 <= rounds <= MOST_ROUNDS:
        raise InputError(f"--rounds must be from 1 to {MOST_ROUNDS}, not {rounds}.")
    if classes < 0 or not set(fifths) <= {1, 2, 3, 4}:
        raise InputError("--classes must be 0 or more, and --fifths from 1 to 4.")
    for strategy in strategies:
        check_choice("A strategy", strategy, StrategyName)
    with explaining("This budget does not work"):
        budget = Budget(epsilon=epsilon)
    cohort = None
    if log is None:
        cohort = generate_cohort(
            learners, schools=schools or DEFAULT_SCHOOLS, seed=seed, **_DISTRICT
        )
        log = cohort.log
        if partition in (None, "school"):
            schools = None
    answers, names = with_curriculum(read_log(log, **reading), curriculum)
    partition = partition or ("school" if answers.schools and schools is None else "random")
    is_test = held_out(answers, seed)
    school_of = assign_schools(answers, partition, schools, seed)
    school = school_of[answers.learner]
    trial, pooled = Trial(answers, is_test, school), answers.select(~is_test)
    client = np.unique(school[~is_test], return_inverse=True)[1]
    clients = Clients(pooled, client, sample=sample, dropout=dropout)
    warn_if_too_small(usable_device(device), answers)
    batched = clients.count > _MOST_NODES or usable_device(device).type != "cpu"
    architecture = choose_architecture(has_rests(pooled), preset, scheme)
    start = Model.untrained(names, architecture, seed)
    gateway = lone_gateway(names, architecture, budget, rounds) if devices else None

    def train_together(clients: Clients, budget: Budget | None) -> tuple[Terms, list[Model]]:
        terms = Terms.of(names, architecture, clients.count, budget, rounds, clients.quorum)
        return terms, federate(clients, names, terms, seed, batched=batched, device=device)

    def alone(own: Log) -> Model:
        return fit_log(own, names.with_items(own.items), architecture, seed)

    def score_tuned(model: Model) -> Scores:
        return trial.score_own(partial(tune_log, model, seed=seed), model, "Tuning at each school")

    by_round = train_together(clients, None)[1]
    central = fit_log(
        pooled,
        names,
        architecture,
        seed,
        device=device,
        verdict=True,
        description="Training pooled",
    )
    scores: dict[str, Mapping[str, Any] | None] = {
        "alone": trial.score_own(alone, start, "Training each school alone"),
        "private": None,
        "private_tuned": None,
        **dict.fromkeys(["devices"] * devices),
        **{name: trial.score(average(name, clients, start, len(by_round))) for name in strategies},
        "federated": trial.score(by_round[-1]),
        "federated_tuned": score_tuned(by_round[-1]),
        "central": trial.score(central),
    }
    judged, as_sent = dict[str, Model](), None
    if clients.quorum >= LEAST_SCHOOLS:
        as_real_schools = replace(clients, held_out=kept_back(pooled, seed))
        terms, (*_, private) = train_together(as_real_schools, budget)
        judged["private"], spent = private, _spent(terms, budget)
        scores["private"] = {**trial.score(private), **spent}
        # Seeded noise earns no label, but a school tunes by the label that it would be sent.
        as_sent = replace(private, privacy=terms.privacy(PLANNED))
        scores["private_tuned"] = {**score_tuned(as_sent), **spent}
    if gateway:
        run = federate_devices(pooled, names, gateway, seed, device=device)
        judged["devices"] = run.model
        scores["devices"] = {
            **trial.score(run.model),
            **_spent(gateway, budget),
            "devices": len(run.reports),
            "least_devices": LEAST_DEVICES,
            "rounds": gateway.all_rounds,
            "mean_reports": float(run.reports.mean()),
            "most_spent": float(run.spent.max()),
            "new": trial.score(new_like(run.model)),
        }
    ways = ways_of_a_class(as_sent, seed, preset, scheme) | {"central": lambda _: central}
    held_classes = draw_classes(answers, is_test, school_of, classes, seed)
    weeks = (next_weeks(held_classes, ways, seen) for seen in sorted(set(fifths)))
    # Without a curriculum, these schools' names are only the log's.
    publicity = publicity_of(pooled, names, is_listed=curriculum is not None)
    # The run without noise trains on every learner, so its verdict is the pooled log's.
    shared = reconciled(replace(by_round[-1], verdict=central.verdict, publicity=publicity))
    return Simulation(
        scores=scores,
        by_round=[trial.score(model) for model in by_round],
        model=with_readout(shared, pooled, seed),
        findings=findings(judged | {"central": central}, cohort),
        next_weeks=[found for found in weeks if found],
        setting={
            "learners": len(answers.learners),
            "answers": int(answers.is_answer.sum()),
            "schools": clients.count,
            "partition": partition,
            "rounds": len(by_round),
            "batched": batched,
            "most_classes": classes,
            "seed": seed,
        },
    )


def _spent(terms: Terms, budget: Budget) -> dict[str, Any]:
    spent = terms.privacy(PLANNED).model_dump(include={"epsilon", "delta"})
    return spent | {"epsilon_with_verdict": spent["epsilon"], "epsilon_budget": budget.epsilon}
