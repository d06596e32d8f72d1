"""A Flower Grid inside one process: the real apps, talking through serialised messages."""

import itertools
from collections.abc import Callable, Iterable

from ebbtrace import flower
from ebbtrace.flower import Context, Grid, Message, RecordDict, Run, ServerApp

_RUN_ID = 1
FIRST_NODE = 2
"""Node ids start here, because Flower keeps 0 and 1 for itself."""


class LocalGrid(Grid):
    """This grid runs `app` as each node. `tap` sees the bytes of every message, both ways."""

    def __init__(
        self,
        app: Callable[[Message, Context], Message],
        nodes: Iterable[int],
        tap: Callable[[bytes], None] | None = None,
    ) -> None:
        self._app, self._tap = app, tap
        self._run, self._server_context = flower.begin_run(_RUN_ID)
        self._contexts = {node: flower.new_context(_RUN_ID, node) for node in nodes}
        self._message_ids = map(str, itertools.count())
        self._replies: dict[str, Message] = {}

    def serve(self, app: ServerApp) -> None:
        app(self, self._server_context)

    @property
    def run(self) -> Run:
        return self._run

    def set_run(self, run: Run) -> None:
        self._run = run

    def get_node_ids(self) -> list[int]:
        return list(self._contexts)

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        sent = []
        for request in map(self._carry, messages):
            reply = self._app(request, self._contexts[request.metadata.dst_node_id])
            self._replies[request.metadata.message_id] = self._carry(reply)
            sent.append(request.metadata.message_id)
        return sent

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        return [self._replies.pop(sent) for sent in message_ids if sent in self._replies]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        return self.pull_messages(self.push_messages(messages))

    def _carry(self, message: Message) -> Message:
        content = flower.serialise(message, next(self._message_ids))
        if self._tap:
            self._tap(content)
        return flower.deserialise(content)
