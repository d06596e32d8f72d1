"""Flower's SecAgg+ client as a plain sum of vectors, with two of its parts replaced.

Its masks come from a Mersenne Twister with a 32-bit seed, which can be searched; ours come from
SHAKE-256. Its quantiser clips to ±8 in silence; ours refuses what it cannot hold.
"""

import hashlib
import math
from collections.abc import Callable
from importlib import import_module
from io import BytesIO

import numpy as np
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters
from flwr.common.secure_aggregation.crypto.shamir import combine_shares
from flwr.common.secure_aggregation.crypto.symmetric_encryption import generate_shared_key
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key, Stage
from flwr.compat.common.recorddict_compat import fitres_to_recorddict
from flwr.supercore.primitives.asymmetric import bytes_to_private_key, bytes_to_public_key

from ebbtrace.arrays import Floats, Integers
from ebbtrace.flower import Context, Message, RecordDict

__all__ = ["Key", "Stage", "bytes_to_public_key", "combine_shares"]

RECORD = RECORD_KEY_CONFIGS
RESOLUTION = 2.0**-20
_LARGEST = 2.0**30
_MODULUS = 2**62

SETTINGS: dict[str, int | float] = {
    Key.MOD_RANGE: _MODULUS,
    # With these, the weight that Flower puts before each vector is 1. It is the check value:
    # if the masks cancel, it sums to the number of schools.
    Key.TARGET_RANGE: 1,
    Key.MAX_WEIGHT: 1.0,
    Key.CLIPPING_RANGE: _LARGEST,
}


def mask(seed: bytes, size: int) -> Integers:
    """Expand `seed` into a cryptographic mask. Sums may wrap, as the modulus divides 2⁶⁴."""
    stream = hashlib.shake_256(seed).digest(8 * size)
    return np.frombuffer(stream, "<i8").astype(np.int64) & (_MODULUS - 1)


def pairwise_seed(private_key: bytes, public_key: bytes) -> bytes:
    return generate_shared_key(bytes_to_private_key(private_key), bytes_to_public_key(public_key))


def read_masked(parts: list[bytes], size: int) -> Integers:
    """Read a school's masked check value and vector, and join them into one array."""
    arrays = [np.load(BytesIO(part), allow_pickle=False) for part in parts]
    if [(part.shape, part.dtype) for part in arrays] != [((1,), np.int64), ((size,), np.int64)]:
        raise ValueError("the masked update has the wrong shape or type")
    return np.concatenate(arrays)


def read_sum(unmasked: Integers, schools: int) -> Floats:
    signed = ((unmasked + _MODULUS // 2) & (_MODULUS - 1)) - _MODULUS // 2
    if signed[0] != schools or np.abs(signed).max() * RESOLUTION > schools * _LARGEST:
        raise ValueError("the masks did not cancel")
    return signed[1:] * RESOLUTION


def answer_stage(request: Message, context: Context, update: Callable[[], Floats]) -> Message:
    """Answer one stage of SecAgg+. The third calls `update`, and sends it only masked."""

    def fit(*_: object) -> Message:
        result = FitRes(Status(Code.OK, ""), ndarrays_to_parameters([update()]), 1, {})
        return Message(fitres_to_recorddict(result, keep_input=False), reply_to=request)

    reply = _client.secaggplus_mod(request, context, fit)
    return Message(RecordDict({RECORD: reply.content[RECORD]}), reply_to=request)


def _masks(seed: bytes, _modulus: int, shapes: list[tuple[int, ...]]) -> list[Integers]:
    sizes = [math.prod(shape) for shape in shapes]
    return list(np.split(mask(seed, sum(sizes)), np.cumsum(sizes)[:-1]))


def _quantise(vectors: list[Floats], *_ranges: float) -> list[Integers]:
    if not all((np.abs(vector) <= _LARGEST).all() for vector in vectors):
        raise ValueError("the update is not finite, or is too large to mask")
    return [np.rint(vector / RESOLUTION).astype(np.int64) for vector in vectors]


_client = import_module("flwr.client.mod.secure_aggregation.secaggplus_mod")
vars(_client).update(pseudo_rand_gen=_masks, quantize=_quantise)
