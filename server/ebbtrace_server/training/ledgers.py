"""Holding the coordinator's count to the schools' ledgers, which a restored checkpoint is behind.

A release is believed if enough schools list it. A whole quorum was in each round that gave a sum,
and any two quorums share more schools than may collude, so none of those rounds is missed.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from ebbtrace.errors import RunError
from ebbtrace.federation.messages import Account, Release
from ebbtrace.federation.rounds.progress import Progress
from ebbtrace.federation.terms import PLANNED, Terms

_ROUNDING = 1e-9
_LEAST_LEFT = 1 / 4
"""With less of the budget than this part of what they were due, rounds have twice the noise."""
_GAP_FOR_VERDICT = 0.1
"""The verdict is paid for from how much less the kept-back learners have spent than the others."""


class OvertakenError(RunError):
    """The schools are too far past the checkpoint for the run to go on from it."""

    def __init__(self, news: str, spent: float = 0.0) -> None:
        super().__init__(
            f"{news}. The shared model stays as it is. If run.json was restored or deleted, put "
            "back its latest copy. Or else, in a new term, each school runs `ebbtrace school "
            "renew` (a gateway, `gateway renew`), and the coordinator runs with --new."
        )
        self.spent = spent
        """The share of the budget that the ledgers show."""


def witnesses_needed(terms: Terms, enrolled: int) -> int:
    """Give how many schools must agree. A few are doubted only if a quorum can do without them."""
    return max(min(max(terms.colluders, 1), enrolled - terms.quorum), 0) + 1


def check_not_replaced(accounts: Collection[Account], witnesses: int) -> None:
    if sum(account.has_later_model for account in accounts) >= witnesses:
        raise OvertakenError("The schools have the model of a later run")


def caught_up(
    now: Progress, terms: Terms, accounts: Collection[Account], witnesses: int
) -> Progress:
    """Raise what `now` has spent to what the ledgers show, if enough is then left to go on."""
    trained = _witnessed((account.trained for account in accounts), witnesses)
    kept_back = _witnessed((account.kept_back for account in accounts), witnesses)
    shown = min(max(trained, kept_back), 1)
    check_not_replaced(accounts, witnesses)
    if sum(account.has_model for account in accounts) >= witnesses:
        raise OvertakenError("The schools already have this run's finished model", shown)
    is_behind = trained > now.spent + _ROUNDING or kept_back > now.kept_back_spent + _ROUNDING
    if not (terms.budget and is_behind):
        return now
    kept_back = max(kept_back, now.kept_back_spent)
    gap = 0 if now.verdict else min(now.spent - now.kept_back_spent, _GAP_FOR_VERDICT)
    spent = max(now.spent, trained, kept_back + gap)
    if _left(spent) < _left(PLANNED):
        spent = max(spent, PLANNED)  # The reserve is worth more than these crumbs.
    if _left(spent) < _LEAST_LEFT * _left(now.spent):
        raise OvertakenError(
            f"Too little privacy budget is left: the schools' ledgers show {shown:.0%} of it "
            f"spent, where this coordinator counts {now.spent:.0%}",
            shown,
        )
    # A gateway never opens a call again once its sum has left, so the next must be a new one.
    releases = now.releases + bool(terms.devices)
    return now._replace(spent=spent, kept_back_spent=kept_back, releases=releases)


def _left(spent: float) -> float:
    """Give what the remaining rounds share. Past what was planned, that is half of the reserve."""
    return PLANNED - spent if PLANNED - spent > _ROUNDING else (1 - spent) / 2


def _witnessed(accounts: Iterable[list[Release]], witnesses: int) -> float:
    """Add up the releases that enough schools list, though each may have missed some."""
    listings: dict[Release, list[int]] = defaultdict(list)
    for releases in accounts:
        for release, times in Counter(releases).items():
            listings[release].append(times)
    return sum(
        release.share * sorted(times)[-witnesses]
        for release, times in listings.items()
        if len(times) >= witnesses
    )
