"""What a device's report costs, in each kind of round."""

import secrets
import time

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ebbtrace.errors import InputError, RunError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.devices import DeviceTerms
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.terms import Terms
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.reports.calls import id_of
from ebbtrace.reports.report import (
    MODULUS,
    VERIFY_KEY_BYTES,
    CoordinatorShare,
    GatewayShare,
    Total,
    make_report,
)
from ebbtrace.reports.signs import MOST_BITS, bits_for, signs_of

_CALL = b"a call"


def bench_reports(concepts: int, items: int, count: int, seed: int) -> dict[str, dict[str, float]]:
    """Take `count` reports of each task from a Python device to both servers' sums.

    Times are medians of CPU time. They leave out a device's own part, the network and the disk.
    """
    curriculum = Curriculum(
        concepts=tuple(f"c{n}" for n in range(concepts)), items=tuple(f"q{n}" for n in range(items))
    )
    terms = Terms.of(curriculum, Architecture(), 1, Budget(), colluders=0, devices=DeviceTerms())
    setting, rng = Setting(curriculum, terms), np.random.default_rng(seed)
    sizes = {kind.task: kind.sizes(setting)[1] for kind in rounds_of(setting)}
    if (largest := max(sizes.values())) > MOST_BITS:
        raise InputError(
            f"A report would have {largest:,} numbers, and holds at most {MOST_BITS:,}. "
            "Give fewer --concepts or --items."
        )
    return {task: _costs(size, count, rng) for task, size in sizes.items()}


def _costs(size: int, count: int, rng: np.random.Generator) -> dict[str, float]:
    bits, verify_key = bits_for(size), secrets.token_bytes(VERIFY_KEY_BYTES)
    key = X25519PrivateKey.generate()
    public, private = key.public_key().public_bytes_raw(), key.private_bytes_raw()
    gateways, coordinators, counted, clocks = Total(bits), Total(bits), np.zeros(bits, int), []
    for _ in range(count):
        began = time.process_time()
        signs = signs_of(rng.normal(size=size), rng.bytes(32), rng.normal(size=bits))
        report = make_report(_CALL, signs, public)
        made = time.process_time()
        gateway = GatewayShare(report, bits, verify_key)
        asked = time.process_time()
        coordinator = CoordinatorShare(gateway.message, id_of(_CALL), bits, verify_key, private)
        coordinators.add(coordinator.share)
        answered = time.process_time()
        gateways.add(gateway.finish(coordinator.answer))
        clocks.append(
            (made - began, asked - made + time.process_time() - answered, answered - asked)
        )
        counted += signs
    sums = zip(gateways.values(), coordinators.values(), strict=True)
    if [sum(shares) % MODULUS for shares in sums] != counted.tolist():
        raise RunError("The servers' sums do not add up to the devices' signs.")
    medians = (1000 * np.median(clocks, axis=0)).tolist()
    times = zip(("device_ms", "gateway_ms", "coordinator_ms"), medians, strict=True)
    return {"numbers": size, "bits": bits, "bytes": len(report), **dict(times)}
