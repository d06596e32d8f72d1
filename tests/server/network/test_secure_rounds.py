"""Both sides of a masked round, in one process, with messages lost and altered on the way."""

import numpy as np
import pytest

from ebbtrace.errors import RunError
from ebbtrace.federation import masks, stages
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.invitation import public_pem
from ebbtrace.federation.messages import ENDING, Refusal, write_ending, write_request
from ebbtrace.federation.roster import Roster
from ebbtrace.federation.stages import RECORD, Stage
from ebbtrace.federation.terms import PLANNED
from ebbtrace.flower import ConfigRecord, RecordDict
from ebbtrace_server.network import rounds as rounds_module
from ebbtrace_server.network.secure_sum import RoundError
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_simulations.federation.in_process import plain_sum
from secure_bench import NODES, OTHERS, VICTIM, Bench, lose, new_key


@pytest.fixture
def bench(cohort, tmp_path):
    return Bench(cohort, tmp_path)


@pytest.fixture
def private_bench(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds_module.time, "sleep", lambda _: None)
    return Bench(cohort, tmp_path, Budget())


def test_the_sum_is_exact_and_each_part_looks_random(bench):
    bench.assert_sum_of(bench.attempt(), NODES)
    sent = bench.sent[Stage.UPDATE][VICTIM]
    assert list(sent) == ["masked"]
    masked = np.frombuffer(sent["masked"], masks.WORD) / 2**64
    assert masked.std() == pytest.approx(12**-0.5, rel=0.15)
    assert [entry.kind for entry in bench.ledgers[VICTIM].entries[1:]] == list(Stage)


@pytest.mark.parametrize("stage", Stage)
def test_a_school_may_drop_out_at_any_stage(bench, stage):
    bench.on_reply[stage] = lose
    is_counted = stage in (Stage.SURVIVORS, Stage.UNMASK)
    bench.assert_sum_of(bench.attempt(), NODES if is_counted else OTHERS)


@pytest.mark.parametrize("stage", list(Stage)[1:])
@pytest.mark.parametrize("seats", [[0, 1, 2], [0, 2, 2, 2], [3, 2, 1, 0], [0, 1, 2, 9]])
def test_a_request_outside_the_quorum_is_refused(bench, stage, seats):
    bench.on_request[stage] = lambda c: c[RECORD].update(seats=stages.write_seats(seats))
    bench.attempt()
    assert bench.sum.refusals == {VICTIM: Refusal.QUORUM}


def test_a_request_without_masks_is_refused(bench):
    content = write_request(bench.coordinator.plan, bench.coordinator.parameters)
    for kind in ("train", "evaluate", "train.other"):
        assert bench.ask(content, kind).error.code == Refusal.UNMASKED
    with pytest.raises(ValueError, match="content is None"):
        plain_sum(bench.grid, bench.coordinator)
    content[RECORD] = ConfigRecord({"name": Stage.UPDATE.value})
    assert bench.ask(content).error.code == Refusal.UNMASKED


@pytest.mark.parametrize("stage", list(Stage)[1:])
def test_no_stage_is_answered_twice(bench, stage):
    again = []
    bench.on_reply[stage] = lambda _, request: again.append(bench.gates[VICTIM](request))
    bench.attempt()
    assert again[0].error.code == Refusal.UNMASKED


@pytest.mark.parametrize(
    ("stage", "field"),
    [
        (Stage.KEYS, "keys"),
        (Stage.KEYS, "signature"),
        (Stage.SHARES, "sealed"),
        (Stage.SHARES, "digests"),
        (Stage.UPDATE, "masked"),
        (Stage.SURVIVORS, "signature"),
        (Stage.UNMASK, "shares"),
    ],
)
@pytest.mark.parametrize("spoil", [lambda sent: sent[:-8], lambda _: "text", lambda _: [1]])
def test_the_coordinator_leaves_out_a_malformed_answer(bench, stage, field, spoil):
    def alter(reply, _):
        reply.content[RECORD][field] = spoil(reply.content[RECORD][field])

    bench.on_reply[stage] = alter
    is_counted = stage in (Stage.SURVIVORS, Stage.UNMASK)
    bench.assert_sum_of(bench.attempt(), NODES if is_counted else OTHERS)
    assert bench.faults.notes == {VICTIM: f"sent a bad answer when asked for its {stage}"}


@pytest.mark.parametrize("stage", [Stage.KEYS, Stage.SURVIVORS])
def test_one_schools_false_signature_does_not_stop_the_others(bench, stage):
    bench.on_reply[stage] = lambda reply, _: reply.content[RECORD].update(signature=bytes(96))
    bench.attempt()
    assert list(bench.faults.notes) == [VICTIM]


def test_other_terms_are_refused(private_bench):
    plan, terms = private_bench.coordinator.plan, private_bench.terms
    for change, refusal in [
        ({"protocol": 1}, Refusal.PROTOCOL),
        ({"terms": terms.model_copy(update={"curriculum": "0"})}, Refusal.CURRICULUM),
        ({"terms": terms.model_copy(update={"budget": None})}, Refusal.TERMS),
        ({"terms": terms.model_copy(update={"quorum": 3})}, Refusal.TERMS),
    ]:
        assert (
            private_bench.ask(write_request(plan.model_copy(update=change))).error.code == refusal
        )
    assert private_bench.ask(RecordDict({"x": ConfigRecord()})).error.code == Refusal.PROTOCOL


@pytest.mark.parametrize(
    "spoil", [lambda u: u[:-1], lambda u: u[:1], lambda u: u * np.nan, lambda u: u + 1e12]
)
def test_a_school_does_not_mask_a_malformed_update(bench, spoil):
    honest = bench.schools[VICTIM].update
    bench.schools[VICTIM].update = lambda *request: spoil(honest(*request))
    bench.assert_sum_of(bench.attempt(), OTHERS)
    assert bench.sum.refusals == {VICTIM: Refusal.FAILED}


def test_an_error_that_quotes_the_log_stays_at_the_school(bench, caplog):
    def fail(*_):
        raise KeyError("MARKER")

    bench.schools[VICTIM].update = fail
    bench.assert_sum_of(bench.attempt(), OTHERS)
    assert "MARKER" in caplog.text
    assert not any(b"MARKER" in message for message in bench.traffic)


def test_a_run_spends_what_was_planned_however_often_it_retries(private_bench, caplog):
    bench, planned = private_bench, private_bench.terms.privacy(PLANNED).epsilon
    for _ in range(7):
        bench.attempt()
    bench.train()
    assert bench.coordinator.model.verdict is not None
    assert bench.coordinator.model.privacy.epsilon == pytest.approx(planned)
    for ledger in bench.ledgers.values():
        assert ledger.entries[-1].epsilon == pytest.approx(planned)
    rounded = bench.coordinator.plan.model_copy(update={"spent": PLANNED - 1e-13})
    assert bench.ask(write_ending(rounded, bench.coordinator.model), ENDING).has_content()
    assert "but the ledger shows" not in caplog.text


def test_retries_of_the_last_round_stay_within_the_budget(private_bench):
    bench = private_bench
    for _ in range(bench.terms.all_rounds - 1):
        bench.coordinator.apply(bench.attempt())
    while bench.coordinator.has_budget:
        bench.attempt()
    bench.train()
    assert bench.coordinator.model.verdict is None
    assert 3.999 < bench.coordinator.model.privacy.epsilon <= 4
    assert all(3.999 < ledger.entries[-1].epsilon <= 4 for ledger in bench.ledgers.values())


def test_a_school_holds_to_its_budget_whatever_share_is_asked(private_bench, monkeypatch):
    bench = private_bench
    greedy = bench.coordinator.plan.model_copy(update={"share": 0.6, "spent": 0.9})
    monkeypatch.setattr(Coordinator, "plan", greedy)
    bench.attempt()
    with pytest.raises(RoundError):
        bench.attempt()
    assert set(bench.sum.refusals.values()) == {Refusal.BUDGET}
    assert bench.ledgers[VICTIM].entries[-1].epsilon == bench.terms.privacy(0.6).epsilon


def test_a_second_run_that_cannot_be_finished_spends_nothing(private_bench):
    bench = private_bench
    bench.attempt()
    for ledger in bench.ledgers.values():
        ledger.confirm_ending("0")
    bench.coordinator = Coordinator(bench.curriculum, bench.terms, "1", seed=0)
    bench.train()
    assert bench.coordinator.plan.releases == 0
    assert {gate.last_refusal.refusal for gate in bench.gates.values()} == {Refusal.BUDGET}


def test_a_school_that_is_enrolled_during_a_run_sits_it_out(bench, caplog):
    whole = bench.roster
    bench.roster = Roster(keys={name: whole.keys[name] for name in OTHERS})
    bench.train(after_round=lambda: setattr(bench, "roster", whole))
    assert bench.coordinator.model.verdict is not None
    assert len(bench.ledgers[VICTIM].entries) == 1
    assert caplog.text.count("C is not on this run's roster") == 1


def test_a_school_whose_key_is_replaced_during_a_run_sits_it_out(bench):
    replaced = Roster(keys=bench.roster.keys | {VICTIM: public_pem(new_key().public_key())})
    bench.train(after_round=lambda: setattr(bench, "roster", replaced))
    assert bench.coordinator.model.verdict is not None
    assert {entry.round for entry in bench.ledgers[VICTIM].entries[1:]} == {1}


@pytest.mark.parametrize("claim", [{"spent": 0.1}, {"spent": 0, "run": "1"}])
def test_a_models_label_is_checked_against_the_schools_ledger(private_bench, claim, caplog):
    bench, received = private_bench, []
    bench.train()
    bench.gates[VICTIM]._on_ending = lambda _, model, judged: received.append(model.privacy.epsilon)
    plan, model = bench.coordinator.plan, bench.coordinator.model
    bench.ask(write_ending(plan.model_copy(update=claim), model), ENDING)
    assert received == [pytest.approx(model.privacy.epsilon)]
    assert "but the ledger shows" in caplog.text


def test_a_school_spends_nothing_on_parameters_out_of_range(private_bench):
    private_bench.coordinator.progress.adam.vector[0] = 3e38
    with pytest.raises(RoundError):
        private_bench.attempt()
    assert private_bench.ledgers[VICTIM].entries[-1].kind == "refusal: parameters"
    assert private_bench.ledgers[VICTIM].totals()["updates_this_period"] == 0


def test_the_coordinator_keeps_within_the_range(bench):
    coordinator = bench.coordinator
    coordinator.progress.adam.vector.fill_(50)
    coordinator.apply(Sum(np.full(coordinator.update_size, -1e6), 5, 1))
    assert coordinator.parameters.max() == 50


def test_a_round_that_keeps_failing_fails_the_run(private_bench):
    for node in "AB":
        private_bench.gates[node] = lambda request: lose(None, request)
    with pytest.raises(RunError, match="3 schools answered, and the quorum is 4"):
        private_bench.train()
    assert private_bench.coordinator.plan.releases == 0


@pytest.mark.parametrize("agrees", [True, False])
def test_waiting_for_consent_costs_no_attempt_until_patience_ends(
    private_bench, monkeypatch, agrees
):
    bench, pauses = private_bench, []
    for name in "AB":
        (bench.folder / f"{name}-roster.json").unlink()
        bench.start(name)

    def pause(seconds):
        pauses.append(seconds)
        assert bench.coordinator.plan.releases == 0
        if agrees and len(pauses) == 8:
            bench.start("A").pin(bench.roster)

    monkeypatch.setattr(rounds_module.time, "sleep", pause)
    monkeypatch.setattr(rounds_module.time, "monotonic", lambda: len(pauses))
    rounds = rounds_module.Rounds(bench.enrolment, print, rounds_module.Patience(10, 0, 1))
    if agrees:
        assert rounds.collect(bench.grid, bench.coordinator).schools == 4
    else:
        with pytest.raises(RunError, match="A has not agreed to this roster"):
            rounds.collect(bench.grid, bench.coordinator)
    assert {entry.kind for entry in bench.ledgers["B"].entries[2:]} == {"refusal: roster"}
