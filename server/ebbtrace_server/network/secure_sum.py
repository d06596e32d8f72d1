"""The coordinator's side of SecAgg+, with every school a neighbour of every other.

Flower's own workflow gives up when a school drops out in the first two stages, and trusts the
shape of whatever it is sent.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation.messages import ROUND, Refusal, write_request
from ebbtrace.flower import ConfigRecord, Grid, Message, secagg
from ebbtrace.flower.secagg import Key, Stage
from ebbtrace_server.training.coordinator import Coordinator, Sum

_Answer = TypeVar("_Answer")
_Fields = Mapping[str, Any]


class RoundError(Exception):
    """This attempt at a round gave no sum, though another attempt may."""


class SecureSum:
    """One attempt at a round. `refusals` says why any school that answered did not take part."""

    def __init__(self, grid: Grid, coordinator: Coordinator, timeout: float) -> None:
        self._grid, self._coordinator, self._timeout = grid, coordinator, timeout
        self._plan, self._quorum = coordinator.plan, coordinator.terms.quorum
        self.refusals: dict[int, Refusal] = {}

    def run(self, nodes: Collection[int], on_release: Callable[[], None]) -> Sum:
        """Run the four stages. `on_release` is called just before schools spend privacy."""
        sizes = dict.fromkeys((Key.SAMPLE_NUMBER, Key.SHARE_NUMBER), len(nodes))
        setup = {**secagg.SETTINGS, **sizes, Key.THRESHOLD: self._quorum}
        keys = self._ask(Stage.SETUP, dict.fromkeys(nodes, setup), _read_keys)

        directory = {str(node): pair for node, pair in keys.items()}
        sealed = self._ask(
            Stage.SHARE_KEYS,
            dict.fromkeys(keys, directory),
            lambda node, reply: _read_table(
                reply[Key.DESTINATION_LIST], reply[Key.CIPHERTEXT_LIST], keys.keys() - {node}
            ),
        )

        def post_for(node: int) -> _Fields:
            senders = [sender for sender in sealed if sender != node]
            post = [sealed[sender][node] for sender in senders]
            return {Key.SOURCE_LIST: senders, Key.CIPHERTEXT_LIST: post}

        on_release()
        size = self._coordinator.update_size
        masked = self._ask(
            Stage.COLLECT_MASKED_VECTORS,
            {node: post_for(node) for node in sealed},
            lambda _, reply: secagg.read_masked(reply[Key.MASKED_PARAMETERS], size),
            self._coordinator.parameters,
        )

        dead = [node for node in sealed if node not in masked]
        lists = {Key.ACTIVE_NODE_ID_LIST: list(masked), Key.DEAD_NODE_ID_LIST: dead}
        shares = self._ask(
            Stage.UNMASK,
            dict.fromkeys(masked, lists),
            lambda _, reply: _read_table(reply[Key.NODE_ID_LIST], reply[Key.SHARE_LIST], sealed),
        )
        try:
            total = _unmask(masked, dead, keys, list(shares.values())[: self._quorum])
            return Sum(secagg.read_sum(total, len(masked)), len(masked))
        except (ValueError, IndexError) as error:
            raise RoundError("the masks did not cancel") from error

    def _ask(
        self,
        stage: str,
        questions: Mapping[int, _Fields],
        read: Callable[[int, _Fields], _Answer],
        parameters: Floats | None = None,
    ) -> dict[int, _Answer]:
        requests = []
        for node, fields in questions.items():
            content = write_request(self._plan, parameters)
            content[secagg.RECORD] = ConfigRecord({**fields, Key.STAGE: stage})
            requests.append(Message(content, node, ROUND))
        answers = {}
        for reply in self._grid.send_and_receive(requests, timeout=self._timeout):
            node = reply.metadata.src_node_id
            if reply.has_error():
                self.refusals[node] = next(
                    (known for known in Refusal if known == reply.error.code), Refusal.FAILED
                )
                continue
            try:
                answers[node] = read(node, reply.content.config_records[secagg.RECORD])
            except (KeyError, TypeError, ValueError, EOFError):
                self.refusals[node] = Refusal.FAILED
        if len(answers) < self._quorum:
            raise RoundError(f"{len(answers)} schools answered, and the quorum is {self._quorum}")
        return answers


def _read_keys(_node: int, reply: _Fields) -> list[bytes]:
    keys = [reply[Key.PUBLIC_KEY_1], reply[Key.PUBLIC_KEY_2]]
    for key in keys:
        secagg.bytes_to_public_key(key)
    return keys


def _read_table(nodes: list[int], values: list[bytes], due: Collection[int]) -> dict[int, bytes]:
    table = dict(zip(nodes, values, strict=True))
    if set(table) != set(due) or not all(isinstance(value, bytes) for value in values):
        raise ValueError("the reply does not cover the schools in this round")
    return table


def _unmask(
    masked: Mapping[int, Integers],
    dead: list[int],
    keys: Mapping[int, list[bytes]],
    shares: list[dict[int, bytes]],
) -> Integers:
    """Remove each sender's own mask, and the pairwise masks that the dead did not cancel."""
    total: Integers = np.sum(list(masked.values()), axis=0)
    for node in masked:
        total -= secagg.mask(secagg.combine_shares([held[node] for held in shares]), len(total))
    for gone in dead:
        private_key = secagg.combine_shares([held[gone] for held in shares])
        for node in masked:
            pairwise = secagg.mask(secagg.pairwise_seed(private_key, keys[node][0]), len(total))
            total -= pairwise if node > gone else -pairwise
    return total
