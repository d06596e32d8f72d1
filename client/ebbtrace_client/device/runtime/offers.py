"""Checking what a gateway passes on. Only the keys that the app shipped with are trusted."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from cryptography.exceptions import InvalidSignature
from numpy.typing import NDArray

from ebbtrace.reports.calls import Call, call_statement, model_statement, verify
from ebbtrace.reports.signs import MOST_BITS

from .arguments import within
from .link import Setback
from .sealing import checksum

_MOST_PARAMETER = 50
_OTHER_TERMS = "it is under another invitation than this bundle's, so the app needs an update"


class Offer(NamedTuple):
    """A round that the coordinator has signed for this gateway."""

    id: str
    content: bytes
    call: Call
    parameters: NDArray[np.float32]


def signed_offer(fields: Any, gateway: dict[str, Any]) -> Offer:
    """The deadline is the gateway's to keep, since a device's clock may be wrong."""
    with _refusing("round"):
        content = base64.b64decode(fields["call"])
        _check_signature(gateway, call_statement(content, fields["deadline"]), fields["signature"])
        call, values = Call.from_bytes(content), base64.b64decode(fields["parameters"])
        _require(call.federation == gateway["federation"], _OTHER_TERMS)
        _require(call.gateway == gateway["gateway"], "it is for another gateway")
        _require(within(call.cost, 0, 1) and call.cost > 0, "its cost is out of range")
        _require(within(call.size, 1, MOST_BITS), "its size is out of range")
        _require(checksum(values) == call.parameters, "its parameters are not the signed ones")
        parameters = np.frombuffer(values, "<f4").astype(np.float32)
        _require((np.abs(parameters) <= _MOST_PARAMETER).all(), "its parameters are out of range")
        return Offer(checksum(content), content, call, parameters)


def signed_model(fields: Any, gateway: dict[str, Any]) -> bytes:
    with _refusing("model"):
        model = base64.b64decode(fields["model"])
        _check_signature(gateway, model_statement(model), fields["signature"])
        return model


def _check_signature(gateway: dict[str, Any], statement: bytes, signature: str) -> None:
    try:
        verify(bytes.fromhex(gateway["signing_key"]), statement, base64.b64decode(signature))
    except InvalidSignature:
        raise ValueError("the coordinator did not sign it") from None


def _require(is_so: object, otherwise: str) -> None:
    if not is_so:
        raise ValueError(otherwise)


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Setback("refused", f"The gateway's {what} was refused: {error}.") from error
