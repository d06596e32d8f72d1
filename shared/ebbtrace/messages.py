"""All that a coordinator and a school say to each other in a round."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from ebbtrace.architecture import Architecture
from ebbtrace.arrays import Floats
from ebbtrace.flower import Array, ArrayRecord, ConfigRecord, RecordDict

PROTOCOL_VERSION = 1


class Plan(BaseModel):
    """What a request is about."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    protocol: int = PROTOCOL_VERSION
    curriculum: str
    """Its fingerprint. Each side holds the curriculum itself."""
    architecture: Architecture


class Update(NamedTuple):
    """Sums over learners. Updates add, so the coordinator needs only their total."""

    gradient: Floats
    loss: float
    answers: float

    def to_vector(self) -> Floats:
        return np.append(self.gradient, [self.loss, self.answers])

    @classmethod
    def from_vector(cls, vector: Floats) -> "Update":
        return cls(vector[:-2], float(vector[-2]), float(vector[-1]))


def write_request(plan: Plan, parameters: Floats) -> RecordDict:
    content = write_vector(parameters)
    content["plan"] = ConfigRecord({"json": plan.model_dump_json()})
    return content


def read_request(content: RecordDict) -> tuple[Plan, Floats]:
    plan = Plan.model_validate_json(str(content.config_records["plan"]["json"]))
    return plan, read_vector(content)


def write_vector(vector: Floats) -> RecordDict:
    return RecordDict({"arrays": ArrayRecord({"vector": Array(vector)})})


def read_vector(content: RecordDict) -> Floats:
    return content.array_records["arrays"]["vector"].numpy()
