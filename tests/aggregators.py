"""Both servers' check of a report, with fixed keys and nothing between them."""

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ebbtrace.reports.calls import id_of
from ebbtrace.reports.report import MODULUS, CoordinatorShare, GatewayShare, Total

CALL, PRIVATE_KEY, VERIFY_KEY = b"a call", bytes(32), bytes(16)
SEALING_KEY = X25519PrivateKey.from_private_bytes(PRIVATE_KEY).public_key().public_bytes_raw()


def verified(report, bits, call=CALL, private_key=PRIVATE_KEY):
    gateway = GatewayShare(report, bits, VERIFY_KEY)
    coordinator = CoordinatorShare(gateway.message, id_of(call), bits, VERIFY_KEY, private_key)
    return gateway.finish(coordinator.answer), coordinator.share


def counted(reports, bits, call=CALL, private_key=PRIVATE_KEY):
    """Give how many of the reports have each sign set."""
    totals = Total(bits), Total(bits)
    for report in reports:
        for total, share in zip(totals, verified(report, bits, call, private_key), strict=True):
            total.add(share)
    return [sum(shares) % MODULUS for shares in zip(*(t.values() for t in totals), strict=True)]
