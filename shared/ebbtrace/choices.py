"""The named options. This module imports nothing heavy, so that `--help` stays instant."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Literal, TypedDict, get_args

from ebbtrace.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from ebbtrace.logs.topics import Topics

Preset = Literal["default", "paper"]
SchemeName = Literal["semi-implicit", "exact", "rk4"]
EngineName = Literal["fused", "reference"]
Clock = Literal["days", "answers", "log-hours"]
DateOrder = Literal["dmy", "mdy"]
OrderKind = Literal["id", "rank"]
Partition = Literal["school", "curriculum", "random", "learner"]
Benchmark = Literal["assist09", "assist15", "assist17", "statics"]
Split = Literal["train", "test"]
SplitBy = Literal["learner", "time", "question"]
ScheduleName = Literal["designed", "observational", "year", "weekly"]
CohortKind = Literal["realistic", "plain"]
StrategyName = Literal["fedavg", "fedprox", "fedadam"]
SweepScore = Literal["auc", "log_loss", "brier", "ece"]

DEFAULT_ROUNDS = 50
DEFAULT_PRIVATE_ROUNDS = 40
LEAST_LEARNERS_IN_DRAFT = 10
DISTRICT_LEARNERS = 2500
CLASS_SIZE = 28
DEFAULT_CLASSES = 2
DEFAULT_DISTRICTS = 5
DEFAULT_SEEDS = 3
LEAST_DEVICES = 1000
DEFAULT_EPSILON = 4.0
DEFAULT_DELTA = 1e-6
DEFAULT_TARGET = 0.7


class ReadOptions(TypedDict, total=False):
    """The keywords that every function that takes a log passes to `read_log`."""

    columns: Mapping[str, str] | None
    concepts: "str | PathLike[str] | DataFrame | Topics | None"
    date_order: DateOrder | None
    out_of: float | None
    order_kind: OrderKind | None
    timezone: str | None


def check_choice(option: str, value: object, choices: object) -> None:
    """Refuse a name that is not one of the literal type `choices`, as the command line does."""
    if value not in get_args(choices):
        raise InputError(f"{option} is one of {', '.join(get_args(choices))}, not {value!r}.")
