"""One faulty school stops no other, is named, and costs only what was released."""

import os

import numpy as np
import pytest

from ebbtrace.errors import RunError
from ebbtrace.federation import masks, sharing, stages
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.messages import Refusal
from ebbtrace.federation.roster import Roster
from ebbtrace.federation.stages import RECORD, SEALED_BYTES, Stage
from ebbtrace.flower import Error, Message
from ebbtrace_server.network import rounds as rounds_module
from ebbtrace_server.network.faults import Faults
from ebbtrace_server.network.rounds import Patience, Rounds
from secure_bench import NODES, OTHERS, VICTIM, Bench, lose


@pytest.fixture
def bench(cohort, tmp_path):
    return Bench(cohort, tmp_path)


@pytest.fixture
def private_bench(cohort, tmp_path, monkeypatch):
    bench = Bench(cohort, tmp_path, Budget())
    bench.hasten(monkeypatch)
    return bench


def altering(field, change):
    return lambda reply, _: reply.content[RECORD].update(
        {field: change(reply.content[RECORD][field])}
    )


def bad_boxes(count):
    return altering(
        "sealed", lambda sent: bytes(count * SEALED_BYTES) + sent[count * SEALED_BYTES :]
    )


def collect(bench):
    rounds = Rounds(bench.enrolment, print, Patience(0, 0, 1))
    bench.faults = rounds.faults
    return rounds.collect(bench.grid, bench.coordinator)


def updates(bench):
    return {name: own.totals()["updates_this_period"] for name, own in bench.ledgers.items()}


def without(bench, name):
    bench.gates[name] = lambda request: lose(None, request)


@pytest.mark.parametrize(
    ("stage", "fault", "note"),
    [
        (Stage.SHARES, bad_boxes(4), "sent shares that A, B, D, E found bad"),
        (Stage.SHARES, bad_boxes(2), "sent shares that A, B found bad"),
        (Stage.SHARES, altering("digests", lambda sent: sent[::-1]), "that A, B, D, E found bad"),
        (Stage.COMPLAINTS, altering("seats", lambda _: stages.write_seats([0, 4])), "from A, E"),
        (Stage.COMPLAINTS, altering("seats", lambda _: stages.write_seats([9])), "a bad answer"),
        (Stage.UPDATE, altering("masked", lambda sent: os.urandom(len(sent))), "masked update"),
        (Stage.UPDATE, altering("masked", lambda sent: sent[:-8] + bytes(8)), "masked update"),
        (Stage.UNMASK, altering("shares", lambda sent: sent[::-1]), "unmasking shares"),
    ],
)
def test_the_same_attempt_goes_on_and_names_only_the_faulty_school(bench, stage, fault, note):
    bench.on_reply[stage] = fault
    bench.assert_sum_of(bench.attempt(), NODES if stage is Stage.UNMASK else OTHERS)
    assert list(bench.faults.notes) == [VICTIM]
    assert note in bench.faults.notes[VICTIM]
    assert not bench.sum.refusals


def test_two_schools_that_cannot_be_told_apart_are_both_named_and_take_turns(bench):
    bench.on_reply[Stage.SHARES] = bad_boxes(1)
    bench.assert_sum_of(bench.attempt(), OTHERS)
    bench.assert_sum_of(bench.attempt(), "BCDE")
    assert bench.faults.notes == {
        "A": "complained of the shares from C: either may be at fault",
        "C": "sent shares that A found bad: either may be at fault",
    }


def test_a_school_that_accuses_one_after_another_is_found_out():
    faults, nobody = Faults(), {name: set() for name in NODES}
    faults.settle(nobody | {VICTIM: {"A"}})
    assert faults.settle(nobody | {VICTIM: {"B"}}) == set(OTHERS)
    assert list(faults.notes) == [VICTIM]


def test_bad_shares_cost_nothing_even_if_no_school_can_be_spared(private_bench):
    bench = private_bench
    without(bench, "E")
    bench.on_reply[Stage.SHARES] = bad_boxes(3)
    with pytest.raises(RunError, match="C sent shares that A, B, D found bad"):
        collect(bench)
    assert (bench.coordinator.progress.spent, set(updates(bench).values())) == (0, {0})


def test_a_school_that_cannot_make_its_update_costs_the_others_nothing(private_bench):
    bench = private_bench
    without(bench, "E")
    bench.schools[VICTIM].update = lambda *_: np.zeros(1)
    with pytest.raises(RunError, match="C could not answer"):
        collect(bench)
    assert (bench.coordinator.progress.spent, set(updates(bench).values())) == (0, {0})


@pytest.mark.parametrize(("code", "releases"), [(Refusal.QUORUM, 0), (0, 2)])
def test_a_count_is_taken_back_only_if_every_school_refused(
    private_bench, code, releases, monkeypatch
):
    bench = private_bench
    monkeypatch.setattr(rounds_module, "_MOST_ATTEMPTS", 2)
    bench.meddled = NODES
    bench.on_request[Stage.UPDATE] = lambda content: content[RECORD].update(seats=b"")
    bench.on_reply[Stage.UPDATE] = lambda _, request: Message(Error(code), reply_to=request)
    with pytest.raises(RunError):
        collect(bench)
    now = bench.coordinator.progress
    assert (now.releases, now.spent > 0) == (releases, releases > 0)


@pytest.mark.parametrize(("holders", "attempts"), [([0], 1), ([0, 1, 3], 2)])
def test_shares_that_open_but_do_not_agree(private_bench, monkeypatch, holders, attempts):
    bench, split, is_dealing = private_bench, sharing.split, []

    def askew(*given):
        shares = enumerate(split(*given))
        return [sharing.new_secret() if is_dealing and at in holders else s for at, s in shares]

    monkeypatch.setattr(sharing, "split", askew)
    bench.on_request[Stage.SHARES] = is_dealing.append
    bench.on_reply[Stage.SHARES] = lambda *_: is_dealing.clear()
    assert collect(bench).schools == 6 - attempts
    assert list(bench.faults.notes) == [VICTIM]
    assert "dealt shares that do not agree" in bench.faults.notes[VICTIM]
    assert updates(bench) == dict.fromkeys(OTHERS, attempts) | {VICTIM: 1}


def with_a_stray_mask(sent):
    words = np.frombuffer(sent, masks.WORD)
    return (words + masks.Masks(len(words)).of(b"stray")).tobytes()


def test_a_school_whose_vector_passes_but_spoils_the_sum_is_searched_for(private_bench):
    bench = private_bench
    bench.on_reply[Stage.UPDATE] = altering("masked", with_a_stray_mask)
    bench.train()
    assert bench.coordinator.model.verdict is not None
    assert bench.coordinator.model.privacy.epsilon == pytest.approx(
        bench.ledgers["E"].entries[-1].epsilon
    )
    assert (list(bench.faults.notes), bench.faults.excluded) == ([VICTIM], {VICTIM})


def test_the_search_stops_early_if_no_school_can_be_spared(private_bench):
    bench = private_bench
    bench.roster = Roster(keys={name: bench.roster.keys[name] for name in "ABCD"})
    bench.on_reply[Stage.UPDATE] = altering("masked", with_a_stray_mask)
    with pytest.raises(RunError, match="C is among 4 schools of which one spoiled a sum"):
        collect(bench)
    assert bench.coordinator.progress.releases == 2
