"""`ebbtrace gateway run`: serve devices, and take part in one run after another."""

from collections.abc import Callable
from functools import partial
from time import sleep
from typing import Any, NoReturn

from ebbtrace.errors import RunError
from ebbtrace.federation.invitation import where_to_listen
from ebbtrace.progress import logger
from ebbtrace.storage.locks import exclusive
from ebbtrace_client.gateway import member
from ebbtrace_client.gateway.folder import GatewayFolder
from ebbtrace_client.gateway.settings import address_in
from ebbtrace_client.gateway.supervisor import Listener
from ebbtrace_client.school.outgoing.trust import Proposal

_FIRST_PAUSE, _LONGEST_PAUSE = 5, 600


def run(
    folder: GatewayFolder,
    listen: str | None,
    once: bool,
    patience: float,
    roster: str | None,
    consent: Callable[[Proposal], None],
) -> dict[str, Any]:
    """Serve until stopped. With `once`, give the outcome when a run has ended."""
    folder.invitation()
    with exclusive(folder.path):
        folder.check_certificate()
        store, listening = folder.store(), folder.listening()
        folder.ledger()
        store.sweep()
        folder.write_app_file()
        host, port = where_to_listen(address_in(listening.url), listen)
        take_part = partial(member.take_part, folder, store, patience, roster, consent)
        with Listener(folder.path.absolute(), host, port, *listening.files_in(folder.path)):
            return take_part() if once else _for_ever(take_part)


def _for_ever(take_part: Callable[[], dict[str, Any]]) -> NoReturn:
    pause = _FIRST_PAUSE
    while True:
        try:
            run, pause = take_part()["run"], _FIRST_PAUSE
            logger.info("Run %s has ended. Serving its model, and waiting for the next.", run)
        except RunError as error:
            pause = min(2 * pause, _LONGEST_PAUSE)
            logger.warning("%s\nStill serving devices, and trying again in %d s.", error, pause)
        sleep(pause)
