"""Making a report from a learner's answers, or from pure dither if that fails."""

import secrets
from collections.abc import Callable
from copy import copy
from time import monotonic

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ebbtrace.reports.calls import Call
from ebbtrace.reports.report import make_report
from ebbtrace.reports.signs import bits_for, signs_of

from .bundle import Bundle, Values
from .ebbtrace_device import Learner
from .link import Setback
from .offers import Offer
from .pace import Times
from .parts import own_part
from .sealing import InputError
from .switch import Switch

Dither = Callable[[int, Call], ArrayLike]


def secure_dither(bits: int, call: Call) -> NDArray[np.float64]:
    """Draw standard normals from the system's randomness, by the Box-Muller transform."""
    words = np.frombuffer(secrets.token_bytes(16 * bits), np.uint64).reshape(2, bits)
    radius, angle = ((words >> np.uint64(11)) + 1) / 2**53
    return np.asarray(np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle))


class Maker:
    def __init__(
        self, bundle: Bundle, learner: Callable[[], Learner], dither: Dither, switch: Switch
    ) -> None:
        self._bundle, self._learner, self._dither, self._switch = bundle, learner, dither, switch

    def report(self, offer: Offer, times: Times) -> tuple[bytes, str]:
        """Give the report, and a sentence if the learner's answers could not go into it."""
        call, bundle, note = offer.call, self._interruptible(times.computed), ""
        # Only a trial without the answers may lead to a refusal, which the gateway would see.
        try:
            part = own_part(bundle, [], call.task, offer.parameters)
            if len(part) != call.size:
                raise InputError("Its size is another than the bundle's.")
        except InputError as error:
            raise Setback("refused", f"The round does not fit this bundle. {error}") from error
        try:
            found = own_part(bundle, self._learner().answers, call.task, offer.parameters)
            part = found.reshape(call.size)
        except Exception as error:
            note = f" It holds only dither, as the learner's part was not computed ({error})."
        # What follows takes as long for any learner.
        self._switch.rest_until(times.sent)
        dither = np.asarray(self._dither(bits_for(call.size), call), np.float64)
        signs = signs_of(part, bytes.fromhex(call.rotation), dither)
        sealing_key = bytes.fromhex(bundle.manifest["gateway"]["sealing_key"])
        return make_report(offer.content, signs, sealing_key), note

    def _interruptible(self, limit: float) -> Bundle:
        def run(graph: str, values: Values) -> Values:
            if monotonic() > limit:
                raise TimeoutError("it took too long")
            # A process that ended during a run of onnxruntime would abort.
            with self._switch.while_on():
                return self._bundle.run(graph, values)

        bundle = copy(self._bundle)
        vars(bundle)["run"] = run
        return bundle
