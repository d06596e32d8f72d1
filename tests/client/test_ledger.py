import pytest

from ebbtrace import InputError
from ebbtrace.federation.accounting import Budget, noise_multiplier
from ebbtrace_client.ledger import NEW_PERIOD, Ledger
from ebbtrace_client.policy import Policy

THIRD = noise_multiplier(Budget(), releases=3)


@pytest.fixture
def path(tmp_path):
    Ledger.begin(tmp_path / "ledger.jsonl")
    return tmp_path / "ledger.jsonl"


def spend_all(path):
    """Each update comes from a new process, as after a crash."""
    count = 0
    while (ledger := Ledger(path, Policy())).affords(THIRD):
        ledger.record("masked update", 100, noise_multiplier=THIRD)
        count += 1
    return count


def test_the_budget_holds_across_restarts_until_it_is_renewed(path):
    assert (spend_all(path), spend_all(path)) == (3, 0)
    Ledger(path, Policy()).record(NEW_PERIOD)
    assert spend_all(path) == 3
    totals = Ledger(path, Policy()).totals()
    assert totals["period"] == 2
    assert totals["epsilon_this_period"] == pytest.approx(4, abs=1e-4)
    assert 5.5 < totals["epsilon_all_periods"] < 8


def test_an_update_without_noise_needs_the_policy_and_ends_the_bound(path):
    assert not Ledger(path, Policy()).affords(0)
    ledger = Ledger(path, Policy(allow_no_noise=True))
    assert ledger.affords(0)
    ledger.record("masked update", noise_multiplier=0)
    assert ledger.totals()["epsilon_this_period"] is None
    assert not ledger.affords(THIRD)


@pytest.mark.parametrize(("cut", "left"), [(1, 0), (30, 1)])
def test_a_line_cut_by_a_crash_counts_if_it_is_whole(path, cut, left):
    spend_all(path)
    path.write_bytes(path.read_bytes()[:-cut])
    assert spend_all(path) == left
    Ledger(path, Policy()).record("receipt")
    assert len(Ledger(path, Policy()).entries) == 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_text(""),
        lambda path: path.write_text(path.read_text().replace("multiplier", "x", 2)),
    ],
)
def test_a_lost_or_damaged_ledger_is_never_a_fresh_budget(path, damage):
    spend_all(path)
    damage(path)
    with pytest.raises(InputError, match="backup"):
        Ledger(path, Policy())
