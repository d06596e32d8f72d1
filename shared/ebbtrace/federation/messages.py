"""All that a coordinator and a school say to each other, apart from the fields of each stage."""

import json
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from pydantic import Field

from ebbtrace.arrays import Floats
from ebbtrace.federation.terms import Terms
from ebbtrace.flower import Array, ArrayRecord, ConfigRecord, RecordDict
from ebbtrace.model import file as model_file
from ebbtrace.model.model import Model
from ebbtrace.storage.documents import Record

PROTOCOL_VERSION = 3
ROUND = "train"
ACCOUNT = "query.account"
DEVICES = "query.devices"
ENDING = "query"
"""The types of message: a stage of a round, what a ledger shows, a step in collecting devices'
reports, and the news that a run ended."""

LEAST_SHARE = 1e-9
"""With a smaller share of the budget, the noise could be too large to mask."""

_FLOATS = (np.float32, np.float64)


class Refusal(IntEnum):
    """The only thing that a school says when it does not answer. The details stay with it."""

    FAILED = 100
    PROTOCOL = 101
    CURRICULUM = 102
    TERMS = 103
    UNMASKED = 104
    QUORUM = 105
    BUDGET = 106
    PARAMETERS = 107
    ROSTER = 108
    FORGERY = 109
    OVERTAKEN = 110

    @classmethod
    def of(cls, code: int) -> "Refusal | None":
        """Read an error's code. Any other is Flower's, and says that a message was lost."""
        return next((known for known in cls if known == code), None)

    def describe(self) -> str:
        return {
            Refusal.FAILED: "could not answer; its own log says why",
            Refusal.PROTOCOL: "speaks another version of the protocol",
            Refusal.CURRICULUM: "holds an invitation with another curriculum",
            Refusal.TERMS: "holds an invitation with other terms",
            Refusal.UNMASKED: "answers only masked requests",
            Refusal.QUORUM: "answers only within its pinned quorum",
            Refusal.BUDGET: "has too little privacy budget left for this round",
            Refusal.PARAMETERS: "answers only for parameters within the public range",
            Refusal.ROSTER: "has not agreed to this roster",
            Refusal.FORGERY: "was sent keys, shares or survivors that the others did not vouch for",
            Refusal.OVERTAKEN: "already has the model of this run, or of a later one",
        }[self]


class RefusedError(Exception):
    def __init__(self, refusal: Refusal, detail: str = "") -> None:
        """The `detail` is for the school's own operator, and is never sent."""
        super().__init__(detail or f"this school {refusal.describe()}")
        self.refusal = refusal


class Plan(Record):
    """The part of a request that names the run, its terms and how far it has got."""

    protocol: int = PROTOCOL_VERSION
    terms: Terms
    run: str = Field(pattern=r"^[0-9a-f-]{1,40}$")
    rounds_done: int = Field(ge=0)
    releases: int = Field(ge=0, le=100_000)
    """The number of sums that have been asked for so far, retries included."""
    spent: float = Field(ge=0, le=1)
    """The share of the budget that those sums spent, for the group that spent the most."""
    previous_noise_multiplier: float | None = Field(gt=0)
    """The noise multiplier that stands for the runs behind the starting model, if any."""
    kind: str = Field(max_length=100)
    """The name of this round's kind."""
    share: float = Field(ge=LEAST_SHARE, le=1)
    """The share of the budget that this round's sum spends."""


class Release(Record):
    """An update that left a school. Every school that was in the attempt lists it alike."""

    round: int
    share: float = Field(gt=0, allow_inf_nan=False)
    """The share of the run's budget that it spent."""


class Account(Record):
    """What a school's ledger shows of a run. None of it depends on any learner."""

    trained: list[Release] = Field(default=[], max_length=100_000)
    kept_back: list[Release] = Field(default=[], max_length=100_000)
    """The updates that each group was charged for, in this run and any that gave no model."""
    has_model: bool = False
    has_later_model: bool = False


def write_account(account: Account) -> RecordDict:
    return RecordDict({"account": ConfigRecord({"json": account.model_dump_json()})})


def read_account(content: RecordDict) -> Account:
    return Account.model_validate_json(str(content.config_records["account"]["json"]))


def write_request(plan: Plan, parameters: Floats | None = None) -> RecordDict:
    content = RecordDict() if parameters is None else write_vector(parameters)
    content["plan"] = ConfigRecord({"json": plan.model_dump_json()})
    return content


def read_plan(content: RecordDict, agreed: Terms) -> Plan:
    """Read the request's plan, and refuse it unless it is under the `agreed` terms."""
    fields = json.loads(str(content.config_records["plan"]["json"]))
    if fields["protocol"] != PROTOCOL_VERSION:
        raise RefusedError(Refusal.PROTOCOL)
    plan = Plan.model_validate(fields)
    if plan.terms.curriculum != agreed.curriculum:
        raise RefusedError(Refusal.CURRICULUM)
    if plan.terms != agreed:
        raise RefusedError(Refusal.TERMS)
    return plan


def write_vector(vector: Floats) -> RecordDict:
    return RecordDict({"arrays": ArrayRecord({"vector": Array(vector)})})


def read_vector(content: RecordDict, size: int) -> Floats:
    vector = content.array_records["arrays"]["vector"].numpy()
    if vector.shape != (size,) or vector.dtype not in _FLOATS or not np.isfinite(vector).all():
        raise ValueError(f"expected {size} finite numbers")
    return vector


def write_ending(plan: Plan, model: Model | None, judged: Model | None = None) -> RecordDict:
    """Write the message that ends a run. `model` is None if the run failed.

    `judged` is the model as it was before the learners who were kept back joined the rounds.
    """
    content = write_request(plan)
    for name, each in (("model", model), ("judged", judged)):
        if each:
            content[name] = ConfigRecord({"file": model_file.to_bytes(each)})
    return content


def write_device_model(model: bytes, signature: bytes) -> RecordDict:
    """Write what a gateway passes on to devices. It goes with the message that ends a run."""
    return RecordDict({"for_devices": ConfigRecord({"model": model, "signature": signature})})


def read_device_model(content: RecordDict) -> tuple[bytes, bytes] | None:
    fields: Mapping[str, Any] | None = content.config_records.get("for_devices")
    return None if fields is None else (fields["model"], fields["signature"])


def read_ending(content: RecordDict, name: str = "model") -> Model | None:
    if name not in content:
        return None
    file = content.config_records[name]["file"]
    return model_file.from_bytes(file if isinstance(file, bytes) else b"", "What was sent")
