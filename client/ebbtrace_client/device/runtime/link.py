"""Talking to the gateway over HTTPS, with a bound on all that comes back."""

import json
import ssl
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from typing import Any, Literal, NamedTuple
from urllib.request import HTTPSHandler, OpenerDirector, ProxyHandler, Request

from .switch import Switch

State = Literal[
    "waiting", "working", "sent", "spent", "offline", "ticket", "refused", "failed", "stopped"
]

_SILENCE = 30
_MOST_BYTES = {"round": 2**22, "reports": 2**12, "model": 2**25}
_LONGEST_REST = 3600


class Setback(Exception):
    """Why an attempt ended early. It becomes the status, and never reaches the app."""

    def __init__(self, state: State, detail: str) -> None:
        super().__init__(detail)
        self.state: State = state


class Reply(NamedTuple):
    status: int
    body: bytes
    tag: str | None


class Link:
    def __init__(self, gateway: dict[str, Any], ticket: str, switch: Switch) -> None:
        self._url, self._ticket, self._switch = gateway["url"].rstrip("/"), ticket, switch
        context = ssl.create_default_context(cadata=gateway["authority"])

        class Connection(HTTPSConnection):
            def connect(self) -> None:
                super().connect()
                switch.watch(self.sock)

        class Handler(HTTPSHandler):
            def https_open(self, request: Request) -> Any:
                return self.do_open(Connection, request, context=context)

        # With no other handler, nothing follows a redirect or speaks plain HTTP.
        self._opener = OpenerDirector()
        self._opener.add_handler(ProxyHandler())
        self._opener.add_handler(Handler(context=context))
        self.rest: int | None = None
        """The seconds for which the gateway last asked to be left alone."""

    def ask(self, name: str, body: bytes | None = None, tag: str | None = None) -> Reply:
        """Give the gateway's answer, unless it only says to try with another ticket."""
        headers = {"Authorization": f"Bearer {self._ticket}"}
        headers |= {"Content-Type": "application/octet-stream"} if body else {}
        headers |= {"If-None-Match": tag} if tag else {}
        # How soon there may be another model says nothing of the next round.
        most, is_aside = _MOST_BYTES[name], name == "model"
        self.rest = self.rest if is_aside else None
        with self._switch.while_on():
            request = Request(f"{self._url}/v1/{name}", body, headers)
        try:
            with self._opener.open(request, timeout=_SILENCE) as response:
                reply = Reply(response.status, response.read(most + 1), response.headers["ETag"])
                rest, missing = response.headers["Retry-After"], response.length
        except (OSError, HTTPException) as error:
            raise Setback("offline", f"The gateway cannot be reached ({error}).") from error
        if not is_aside or reply.status >= HTTPStatus.BAD_REQUEST:
            with suppress(TypeError, ValueError):
                self.rest = min(max(int(rest), 1), _LONGEST_REST)
        if len(reply.body) > most:
            raise Setback("refused", f"The gateway sent more than {most} bytes.")
        if missing:
            raise Setback("offline", "The gateway's reply was cut short.")
        if reply.status == HTTPStatus.UNAUTHORIZED:
            raise Setback("ticket", "The gateway does not accept this ticket. Ask for another.")
        return reply


def fields_of(reply: Reply) -> Any:
    """Give the JSON of a reply, or None if the gateway has nothing new."""
    if reply.status in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
        return None
    if reply.status != HTTPStatus.OK:
        raise unavailable(reply)
    try:
        return json.loads(reply.body)
    except (RecursionError, ValueError):
        raise Setback("refused", "The gateway's reply is not JSON.") from None


def unavailable(reply: Reply) -> Setback:
    return Setback("offline", f"The gateway answered with status {reply.status}.")
