"""How a gateway and the coordinator turn devices' reports into two halves of one member's update.

They are the two aggregators of Prio3. Each sums its shares of the reports that both accept. The
gateway's sum then goes through the secure round, with noise, and the coordinator's completes it.
"""

import hashlib
from enum import StrEnum

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation import masks
from ebbtrace.federation.devices import rotation_seed
from ebbtrace.federation.messages import Plan
from ebbtrace.reports.calls import Call
from ebbtrace.reports.report import MODULUS, Total

RECORD = "devices"
"""The part of a message that holds a step's `name` and its fields."""
_BITS_AT_ONCE, _MOST_AT_ONCE = 2**21, 512


class Step(StrEnum):
    """Each is named for what the gateway sends, as its ledger lists it."""

    OPEN = "count of reports"
    VERIFY = "shares of proofs"
    ACCEPT = "list of accepted reports"


def batch_size(bits: int) -> int:
    return min(_BITS_AT_ONCE // bits, _MOST_AT_ONCE)


def as_bytes(parameters: Floats) -> bytes:
    return parameters.astype("<f4").tobytes()


def call_for(
    federation: str, gateway: str, plan: Plan, task: str, size: int, parameters: Floats
) -> bytes:
    """Each side makes the call for itself, so its cost fits the noise that is added."""
    assert plan.terms.devices
    return Call(
        federation=federation,
        gateway=gateway,
        run=plan.run,
        round=plan.rounds_done + 1,
        attempt=plan.releases,
        task=task,
        cost=plan.terms.devices.cost(plan.share),
        size=size,
        rotation=rotation_of(plan).hex(),
        parameters=hashlib.sha256(as_bytes(parameters)).hexdigest(),
    ).to_bytes()


def rotation_of(plan: Plan) -> bytes:
    return rotation_seed(plan.run, plan.rounds_done, plan.releases)


def gateways_words(total: Total, plan: Plan) -> Integers:
    """Turn counts of set bits into sums of ±1, as the gateway's share has them.

    A cheating coordinator could make a share wrap round the prime for some reports and not for
    others. That shows it nothing through the noise, since the prime is 1 modulo 2⁶⁴.
    """
    return _words([2 * share - total.count for share in total.values()], plan)


def coordinators_words(total: Total, plan: Plan) -> Integers:
    """Two random shares add up to their count plus the field's prime, which is taken off here."""
    return _words([2 * (share - MODULUS * bool(total.count)) for share in total.values()], plan)


def _words(shares: list[int], plan: Plan) -> Integers:
    """Write shares as words that add up to 0, and so leave a vector's check word right."""
    assert plan.terms.devices
    # It is rounded down, so that no report is longer than the noise allows for.
    scale = int(plan.terms.devices.weight(plan.share) / len(shares) ** 0.5 / masks.RESOLUTION)
    words = np.array([0, *(scale * share % 2**64 for share in shares)], np.uint64).view(masks.WORD)
    words[:1] -= words.sum()
    return words
