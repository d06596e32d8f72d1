"""A coordinator that breaks the protocol gets no school's vector.

To read one it needs that school's masked update, and then shares of the masks over it. Each attack
is stopped before one or the other is sent.
"""

from itertools import combinations

import numpy as np
import pytest

from ebbtrace.federation import masks, sharing, stages
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.invitation import public_pem
from ebbtrace.federation.messages import Refusal, write_request, write_vector
from ebbtrace.federation.roster import Roster, sign
from ebbtrace.federation.stages import RECORD, Stage
from ebbtrace.flower import ConfigRecord
from ebbtrace_server.network.secure_sum import RoundError
from secure_bench import NODES, OTHERS, VICTIM, Bench, lose, new_key

SEAT = {name: seat for seat, name in enumerate(NODES)}


@pytest.fixture
def bench(cohort, tmp_path):
    return Bench(cohort, tmp_path, Budget())


def ask(bench, name, stage, plan=None, parameters=None, **fields):
    """Put one stage to one school, and give its fields or its refusal."""
    if stage is Stage.KEYS:
        fields.setdefault("roster", bench.roster.model_dump_json())
        parameters = bench.coordinator.parameters if parameters is None else parameters
    content = write_request(plan or bench.coordinator.plan, parameters)
    content[RECORD] = ConfigRecord({**fields, "name": stage.value})
    reply = bench.ask(content, name=name)
    return Refusal(reply.error.code) if reply.has_error() else dict(reply.content[RECORD])


def directory(answers):
    return {
        "seats": stages.write_seats(SEAT[name] for name in answers),
        "keys": b"".join(answer["keys"] for answer in answers.values()),
        "signatures": b"".join(answer["signature"] for answer in answers.values()),
    }


def own_keys(bench, name, signer, roster=None):
    """One-time keys that the coordinator holds, signed with `signer` for the seat of `name`."""
    keys = b"".join(masks.public_half(masks.one_time_key(sharing.new_secret())) for _ in "12")
    given = bench.coordinator.plan, roster or bench.roster, bench.coordinator.parameters
    statement = stages.keys_statement(stages.context_of(*given), SEAT[name], keys)
    return {"keys": keys, "signature": sign(signer, statement)}


def with_keys(roster, **keys):
    return Roster(keys=roster.keys | {n: public_pem(k.public_key()) for n, k in keys.items()})


def up_to_the_masked_updates(bench, monkeypatch):
    """Run the stages honestly until the schools have sent their updates."""
    plan = bench.coordinator.plan
    monkeypatch.setattr(type(bench.coordinator), "plan", plan)
    bench.meddled, bench.on_reply[Stage.UPDATE] = NODES, lose
    with pytest.raises(RoundError):
        bench.attempt()
    assert len(bench.sent[Stage.UPDATE]) == 5
    bench.on_reply.clear()


def test_the_attacks_differ_from_an_honest_round_only_in_their_lie(bench):
    answers = {name: ask(bench, name, Stage.KEYS) for name in NODES}
    answers["A"] = own_keys(bench, "A", bench.keys["A"])
    assert "sealed" in ask(bench, VICTIM, Stage.SHARES, **directory(answers))


@pytest.mark.parametrize("swapped", ["A", OTHERS, VICTIM])
@pytest.mark.parametrize("resigned", [False, True])
def test_swapped_keys(bench, swapped, resigned):
    answers = {name: ask(bench, name, Stage.KEYS) for name in NODES}
    for name in swapped:
        forged = own_keys(bench, name, new_key())
        answers[name] = forged if resigned else answers[name] | {"keys": forged["keys"]}
    assert ask(bench, VICTIM, Stage.SHARES, **directory(answers)) is Refusal.FORGERY
    assert ask(bench, VICTIM, Stage.UPDATE) is Refusal.UNMASKED


def test_keys_of_an_earlier_attempt_whose_secrets_are_known(cohort, tmp_path, monkeypatch):
    bench = Bench(cohort, tmp_path)  # Under noise, the ledger would refuse to go back.
    up_to_the_masked_updates(bench, monkeypatch)
    old_keys, old_shares = dict(bench.sent[Stage.KEYS]), dict(bench.sent[Stage.SHARES])
    # Under the very same plan, the old signatures still hold.
    answers = old_keys | {VICTIM: ask(bench, VICTIM, Stage.KEYS)}
    assert "sealed" in ask(bench, VICTIM, Stage.SHARES, **directory(answers))
    boxes = (
        stages.chunks(old_shares[name]["sealed"], stages.SEALED_BYTES, 4)[1 if name < VICTIM else 2]
        for name in OTHERS
    )
    digests = b"".join(old_shares[name]["digests"][64:96] for name in OTHERS)
    seats = stages.write_seats(range(5))
    found = ask(
        bench, VICTIM, Stage.COMPLAINTS, seats=seats, sealed=b"".join(boxes), digests=digests
    )
    assert stages.read_seats(found["seats"]) == [SEAT[name] for name in OTHERS]
    assert ask(bench, VICTIM, Stage.UPDATE, seats=seats) is Refusal.QUORUM


@pytest.mark.parametrize("seats", [[2], [2, 3, 4], [1, 2, 3, 4]])
def test_complaints_that_the_coordinator_provokes_do_not_lower_the_quorum(bench, seats):
    """It spoils the shares from A and B, so that the victim would mask with fewer schools."""

    def spoil(content):
        sealed = content[RECORD]["sealed"]
        content[RECORD]["sealed"] = bytes(2 * stages.SEALED_BYTES) + sealed[len(sealed) // 2 :]

    bench.on_request[Stage.COMPLAINTS] = spoil
    bench.on_reply[Stage.COMPLAINTS] = lambda reply, _: reply.content[RECORD].update(seats=b"")
    bench.on_request[Stage.UPDATE] = lambda c: c[RECORD].update(seats=stages.write_seats(seats))
    bench.attempt()
    assert bench.sum.refusals == {VICTIM: Refusal.QUORUM}
    assert VICTIM not in bench.sent[Stage.UPDATE]


@pytest.mark.parametrize("seen_before", [False, True])
def test_an_invented_school(bench, seen_before):
    if seen_before:
        bench.attempt()
    larger = with_keys(bench.roster, Z=new_key()).model_dump_json()
    assert ask(bench, VICTIM, Stage.KEYS, roster=larger) is Refusal.ROSTER

    answers = {name: ask(bench, name, Stage.KEYS) for name in NODES}
    sixth = directory(answers) | {"seats": stages.write_seats([0, 1, 2, 3, 5])}
    assert ask(bench, VICTIM, Stage.SHARES, **sixth) is Refusal.QUORUM


def test_a_school_invented_for_a_seat_that_was_empty(bench):
    four = Roster(keys={name: bench.roster.keys[name] for name in "ABCD"})
    bench.start(VICTIM).pin(four)
    assert "keys" in ask(bench, VICTIM, Stage.KEYS, roster=four.model_dump_json())
    filled = with_keys(four, E=new_key()).model_dump_json()
    assert ask(bench, VICTIM, Stage.KEYS, roster=filled) is Refusal.ROSTER


@pytest.mark.parametrize("replaced", ["A", OTHERS, VICTIM])
def test_a_changed_roster_even_after_a_restart(bench, replaced):
    bench.attempt()
    bench.start(VICTIM)
    changed = with_keys(bench.roster, **{name: new_key() for name in replaced})
    assert ask(bench, VICTIM, Stage.KEYS, roster=changed.model_dump_json()) is Refusal.ROSTER


def test_a_false_roster_from_the_start(bench):
    (bench.folder / f"{VICTIM}-roster.json").unlink()
    false = with_keys(bench.roster, **{name: new_key() for name in OTHERS})
    bench.start(VICTIM)
    assert ask(bench, VICTIM, Stage.KEYS, roster=false.model_dump_json()) is Refusal.ROSTER
    bench.start(VICTIM, insisted=bench.roster.fingerprint)
    assert ask(bench, VICTIM, Stage.KEYS, roster=false.model_dump_json()) is Refusal.ROSTER
    assert bench.attempt().schools == 5


@pytest.mark.parametrize("change", ["parameters", "share", "kind", "run", "releases", "roster"])
def test_a_different_model_or_plan_for_one_school(bench, change):
    plan, parameters = bench.coordinator.plan, bench.coordinator.parameters.copy()
    parameters[0] = np.nextafter(parameters[0], 9)
    changes = {"share": plan.share * 2, "kind": "refit_without_gaps", "run": "1", "releases": 9}
    other = type(plan)(**dict(plan) | {k: v for k, v in changes.items() if k == change})
    fewer = Roster(keys={name: bench.roster.keys[name] for name in "ABCD"}).model_dump_json()
    own = {"parameters": {"parameters": parameters}, "roster": {"roster": fewer}}.get(change, {})
    answers = {
        name: ask(bench, name, Stage.KEYS, other, **own)
        if name == VICTIM
        else ask(bench, name, Stage.KEYS)
        for name in "ABCD"
    }
    for name in answers:
        told = other if name == VICTIM else plan
        assert ask(bench, name, Stage.SHARES, told, **directory(answers)) is Refusal.FORGERY


def test_a_model_sent_after_the_keys_are_signed_is_ignored(cohort, tmp_path):
    bench = Bench(cohort, tmp_path)
    bench.on_request[Stage.UPDATE] = lambda content: content.update(
        write_vector(0 * bench.coordinator.parameters)
    )
    bench.assert_sum_of(bench.attempt(), NODES)


def test_less_noise_asked_for_after_the_keys_are_signed(bench):
    louder = bench.coordinator.plan.model_copy(update={"share": 0.9})
    bench.on_request[Stage.UPDATE] = lambda content: content.update(write_request(louder))
    bench.attempt()
    assert bench.sum.refusals == {VICTIM: Refusal.UNMASKED}


@pytest.mark.parametrize("deceived", [*map("".join, combinations("BDE", 2)), "BDE", "B"])
def test_different_survivors(bench, monkeypatch, deceived):
    """Some hear that the victim was lost, and the rest that it was not. A signs both lists."""
    up_to_the_masked_updates(bench, monkeypatch)
    keys = {SEAT[name]: sent["keys"] for name, sent in bench.sent[Stage.KEYS].items()}
    given = bench.coordinator.plan, bench.roster, bench.coordinator.parameters
    session, revealed = stages.session_of(stages.context_of(*given), keys), {}
    for story, group in ((OTHERS, deceived), (NODES, set("BCDE") - set(deceived))):
        seats = [SEAT[name] for name in story]
        signed = {"A": sign(bench.keys["A"], stages.survivors_statement(session, seats))}
        for name in sorted(group):
            signed[name] = ask(bench, name, Stage.SURVIVORS, seats=stages.write_seats(seats))
            signed[name] = signed[name]["signature"]
        # What a list lacks of a quorum is made up with the colluder's signature.
        signers = sorted([*signed, *(name for name in story if name not in signed)][:4])
        fields = {
            "seats": stages.write_seats(SEAT[name] for name in signers),
            "signatures": b"".join(signed.get(name, signed["A"]) for name in signers),
        }
        answers = [ask(bench, name, Stage.UNMASK, **fields) for name in group]
        revealed[VICTIM in story] = any(answer is not Refusal.FORGERY for answer in answers)
    # Only a list that a whole quorum signed is acted on, and two cannot both have one.
    assert revealed == {False: len(deceived) == 3, True: len(deceived) == 1}
