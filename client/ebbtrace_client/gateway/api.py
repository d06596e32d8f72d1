"""The HTTPS API that devices call. docs/gateway.md describes it."""

import asyncio
import base64
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ebbtrace.errors import InputError, RunError
from ebbtrace.progress import logger
from ebbtrace.reports.report import report_size
from ebbtrace.reports.signs import LEAST_BITS, MOST_BITS
from ebbtrace_client.gateway.intake import Intake
from ebbtrace_client.gateway.pace import Allowance, Pace
from ebbtrace_client.gateway.refusals import Reason, RefusedError

_Result = TypeVar("_Result")
_SIZES = [report_size(2**n) for n in range(LEAST_BITS.bit_length() - 1, MOST_BITS.bit_length())]
LARGEST_REPORT = max(_SIZES)
_MOST_DISCARDED = 4 * LARGEST_REPORT
_REST_AFTER_A_FAULT = 60


def api_for(folder: Path) -> ASGIApp:
    # Any page may call, since only a ticket admits it, and no browser adds one unasked.
    return CORSMiddleware(
        _Api(folder),
        allow_origins=["*"],
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization", "Content-Type", "If-None-Match"],
        allow_private_network=True,
        expose_headers=["ETag", "Retry-After"],
        max_age=7200,
    )


class _Api:
    def __init__(self, folder: Path) -> None:
        self._intake = Intake(folder)
        # SQLite takes one writer at a time, and threads that waited for it would only sleep.
        self._thread = ThreadPoolExecutor(1)
        self._pace = Pace(self._intake.count_tickets)
        self._learners = Allowance("A learner")
        self._strangers = Allowance("Without a good ticket, an address")
        self._last_fault = ""
        self._routes = {
            ("GET", "/v1/round"): self._round,
            ("POST", "/v1/reports"): self._report,
            ("GET", "/v1/model"): self._model,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = _Incoming(receive)
        try:
            reply = await self._answer(Request(scope, incoming))
        except RefusedError as error:
            reply = _refusal(error)
        except ClientDisconnect:
            return
        reply.headers["Cache-Control"] = "no-store"
        status, headers = reply.status_code, reply.raw_headers
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body, "more_body": True})
        await incoming.discard()
        await send({"type": "http.response.body"})

    async def _answer(self, request: Request) -> Response:
        scheme, _, ticket = request.headers.get("Authorization", "").partition(" ")
        ticket = ticket.strip() if scheme.lower() == "bearer" else ""
        rest = await self._in_store(self._admit, ticket, request.client and request.client.host)
        try:
            if (route := self._routes.get((request.method, request.scope["path"]))) is None:
                known = ", ".join(map(" ".join, self._routes))
                raise RefusedError(Reason.MALFORMED, f"A gateway answers only {known}.")
            reply = await route(request, ticket)
        except RefusedError as error:
            reply = _refusal(error)
        reply.headers.setdefault("Retry-After", str(rest))
        return reply

    def _admit(self, ticket: str, address: str | None) -> int:
        """A school may share one address, so its strangers never count against its learners."""
        try:
            account, held = self._intake.admit(ticket)
        except RefusedError:
            self._strangers.spend(address)
            raise
        self._learners.spend(account.id)
        return self._pace.rest(held.id if held else None)

    async def _round(self, request: Request, ticket: str) -> Response:
        if (offer := await self._in_store(self._intake.offer, ticket)) is None:
            return Response(status_code=HTTPStatus.NO_CONTENT)
        return _json(**offer._asdict())

    async def _report(self, request: Request, ticket: str) -> Response:
        if "Transfer-Encoding" in request.headers:
            raise RefusedError(Reason.MALFORMED, "Send a report with a Content-Length.")
        size = int(request.headers.get("Content-Length", 0))
        if size > LARGEST_REPORT:
            raise RefusedError(Reason.TOO_LARGE, f"A report has at most {LARGEST_REPORT:,} bytes.")
        if size not in _SIZES:
            raise RefusedError(Reason.MALFORMED, f"No report has {size:,} bytes.")
        is_new = await self._in_store(self._intake.accept, ticket, await request.body())
        return Response(status_code=HTTPStatus.CREATED if is_new else HTTPStatus.OK)

    async def _model(self, request: Request, ticket: str) -> Response:
        known = request.headers.get("If-None-Match", "")
        if (newest := await self._in_store(self._intake.model, known)) is None:
            return Response(status_code=HTTPStatus.NO_CONTENT)
        reply = Response(status_code=HTTPStatus.NOT_MODIFIED)
        if newest.model is not None:
            reply = _json(model=newest.model, signature=newest.signature)
        reply.headers["ETag"] = f'"{newest.tag}"'
        return reply

    async def _in_store(self, work: Callable[..., _Result], *arguments: object) -> _Result:
        try:
            return await asyncio.wrap_future(self._thread.submit(work, *arguments))
        except (InputError, OSError, RunError) as error:
            # A line for every request would be a log of when devices came.
            if str(error) != self._last_fault:
                self._last_fault = str(error)
                logger.warning("Devices are being turned away. %s", error)
            detail = "The gateway cannot use its store. Its operator's log says why."
            raise RefusedError(Reason.UNAVAILABLE, detail, _REST_AFTER_A_FAULT) from error


class _Incoming:
    """A request's body. A device that is cut off while it sends would never read its refusal."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._has_more, self._size = receive, True, 0

    async def __call__(self) -> Message:
        message = await self._receive()
        self._has_more = message.get("more_body", False)
        self._size += len(message.get("body", b""))
        return message

    async def discard(self) -> None:
        while self._has_more and self._size <= _MOST_DISCARDED:
            await self()


def _json(**fields: bytes | int) -> Response:
    return JSONResponse(
        {
            name: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for name, value in fields.items()
        }
    )


def _refusal(error: RefusedError) -> Response:
    reply = JSONResponse(
        {"error": error.reason.name.lower(), "detail": str(error)}, error.reason.value
    )
    if error.retry_after:
        reply.headers["Retry-After"] = str(error.retry_after)
    if error.reason is Reason.TICKET:
        reply.headers["WWW-Authenticate"] = "Bearer"
    return reply
