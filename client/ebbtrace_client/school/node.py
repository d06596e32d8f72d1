"""A school's connection to the coordinator: answer requests, and reconnect, until told to stop."""

import time
from collections.abc import Callable

from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

from ebbtrace.errors import RunError
from ebbtrace.federation.invitation import Invitation
from ebbtrace.flower.supernode import INTERRUPTIONS, SuperNode
from ebbtrace.progress import logger
from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper
from ebbtrace_client.school.outgoing.ledger import SIGN_IN, Ledger


def serve(
    invitation: Invitation,
    key: EllipticCurvePrivateKey,
    gatekeeper: Gatekeeper,
    ledger: Ledger,
    done: Callable[[], bool],
    patience: float,
) -> None:
    """Answer requests until `done`. The coordinator may be out of reach for `patience` seconds."""
    lost: float | None = None
    while not done():
        try:
            with SuperNode(invitation.address, invitation.authority, key) as node:
                lost = None
                ledger.record(SIGN_IN)
                logger.info("Connected to %s.", invitation.address)
                _answer(node, gatekeeper, done)
        except INTERRUPTIONS as error:
            if lost is None:
                lost = time.monotonic()
                logger.warning("Cannot reach %s (%s). Trying again.", invitation.address, error)
            away = time.monotonic() - lost
            if away > patience:
                raise RunError(
                    f"{invitation.address} has been out of reach for {away:.0f} s."
                ) from error
            time.sleep(min(0.5 + away / 10, 30))


def _answer(node: SuperNode, gatekeeper: Gatekeeper, done: Callable[[], bool]) -> None:
    while not done():
        if request := node.receive():
            node.send(gatekeeper(request))
        else:
            # The coordinator holds a poll until it has a request. This is for one that does not.
            time.sleep(0.2)
