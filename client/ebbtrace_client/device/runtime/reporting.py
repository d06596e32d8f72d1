"""One attempt at the open round: ask, make one report, charge it, and send it."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any

from .account import Account, Charge
from .link import Link, Setback, State, fields_of, unavailable
from .making import Maker
from .offers import Offer, signed_offer
from .pace import Times
from .switch import Switch

Outcome = tuple[State, str]
NO_ROUND: Outcome = "waiting", "No round wants this device now."
_TOO_LATE: Outcome = "waiting", "The round closed before this device's report."
_TAKEN = HTTPStatus.OK, HTTPStatus.CREATED
# A round that has closed may open again, so a late report is kept.
_NEVER_TAKEN = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
)


class Reporter:
    def __init__(
        self, gateway: dict[str, Any], store: Path, link: Link, maker: Maker, switch: Switch
    ) -> None:
        self._gateway, self._store = gateway, store
        self._link, self._maker, self._switch = link, maker, switch

    def account(self) -> Account:
        return Account(self._store, self._gateway["period"])

    def attempt(self, draw_times: Callable[[], Times], show: Callable[..., None]) -> Outcome:
        _check_budget(self.account().spent())
        if (offer := self._offer()) is None:
            return NO_ROUND
        times, account, note = draw_times(), self.account(), ""
        for charge in account.charges:
            if charge.report and charge.call_id != offer.id:
                self._settle(account, charge)
        if not account.charge_for(offer.id):
            _check_budget(account.spent(offer.call.run) + offer.call.cost)
            show("working", "This device is making its report.")
            report, note = self._maker.report(offer, times)
            # Rounds close without their last few devices, which would otherwise pay for nothing.
            if (still := self._offer()) is None or still.id != offer.id:
                return _TOO_LATE
            self._charge(offer, report)
        return self._send(offer, note)

    def _offer(self) -> Offer | None:
        fields = fields_of(self._link.ask("round"))
        return None if fields is None else signed_offer(fields, self._gateway)

    def _charge(self, offer: Offer, report: bytes) -> None:
        account, call = self.account(), offer.call
        if not account.charge_for(offer.id):
            _check_budget(account.spent(call.run) + call.cost)
            with self._switch.while_on():
                account.add(Charge(offer.id, account.period, call.run, call.cost, report))

    def _send(self, offer: Offer, note: str) -> Outcome:
        """Send what the store holds, which may be another process's report."""
        account = self.account()
        _check_budget(account.spent(offer.call.run))
        charge = account.charge_for(offer.id)
        if not (charge and charge.report):
            return "waiting", "This device has reported to the open round."
        reply = self._link.ask("reports", charge.report)
        if reply.status == HTTPStatus.GONE:
            return _TOO_LATE
        if reply.status not in (*_TAKEN, *_NEVER_TAKEN):
            raise unavailable(reply)
        self._settle(account, charge)
        if reply.status in _NEVER_TAKEN:
            raise Setback("refused", f"The gateway refused the report, with status {reply.status}.")
        return "sent", f"The gateway has this device's report.{note}"

    def _settle(self, account: Account, charge: Charge) -> None:
        with self._switch.while_on():
            account.settle(charge)


def _check_budget(total: float) -> None:
    if total > 1:
        raise Setback("spent", "This learner's budget is spent, until the app has a new period.")
