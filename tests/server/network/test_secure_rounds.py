"""Both sides of a masked round, in one process, with messages lost and altered on the way."""

import numpy as np
import pytest

import ebbtrace
from ebbtrace.errors import RunError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.messages import ENDING, Refusal, write_ending, write_request, write_vector
from ebbtrace.federation.terms import Task, Terms
from ebbtrace.flower import ConfigRecord, Error, Message, RecordDict, secagg
from ebbtrace.flower.secagg import Key, Stage
from ebbtrace.model.architecture import Architecture
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper
from ebbtrace_client.school.outgoing.ledger import Ledger
from ebbtrace_client.school.policy import Policy
from ebbtrace_server.network import rounds as rounds_module
from ebbtrace_server.network.rounds import Patience, Rounds
from ebbtrace_server.network.secure_sum import RoundError, SecureSum
from ebbtrace_server.training.app import server_app
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_simulations.federation.grid import LocalGrid
from ebbtrace_simulations.federation.in_process import plain_sum
from problems import school_of

NODES = [11, 12, 13, 14, 15]
VICTIM = 13


class Bench:
    """Five schools with a quorum of four. `on_request` and `on_reply` meddle with one of them."""

    def __init__(self, cohort, folder, budget=None):
        log = ebbtrace.read_log(cohort.log)
        self.curriculum = curriculum_for(log)
        self.terms = Terms.of(self.curriculum, Architecture(), 5, budget, rounds=2)
        self.coordinator = Coordinator(self.curriculum, self.terms, "0", seed=0)
        self.schools, self.ledgers, self.gates = {}, {}, {}
        for index, node in enumerate(NODES):
            Ledger.begin(folder / str(node))
            self.ledgers[node] = Ledger(folder / str(node), Policy(allow_no_noise=not budget))
            own = log.select(log.learner % 5 == index)
            self.schools[node] = school_of(own, self.curriculum, self.terms)
            self.gates[node] = Gatekeeper(self.schools[node], self.ledgers[node], print)
        self.on_request, self.on_reply, self.traffic = {}, {}, []
        self.grid = LocalGrid(self.deliver, NODES, self.traffic.append)

    def deliver(self, request, context):
        fields = request.content.config_records.get(secagg.RECORD, {})
        stage = fields.get(Key.STAGE) if context.node_id == VICTIM else None
        if stage in self.on_request:
            self.on_request[stage](fields)
        reply = self.gates[context.node_id](request, context)
        if stage in self.on_reply:
            return self.on_reply[stage](reply, request) or reply
        return reply

    def attempt(self):
        self.sum = SecureSum(self.grid, self.coordinator, timeout=1)
        return self.sum.run(NODES, self.coordinator.count_release)

    def assert_sum_of(self, total, nodes):
        expected = sum(
            self.schools[node].update(Task.TRAIN, self.coordinator.parameters) for node in nodes
        )
        np.testing.assert_allclose(total.vector, expected, rtol=0, atol=3 * secagg.RESOLUTION)
        assert total.schools == len(nodes)

    def ask(self, content, kind="train"):
        return self.grid.send_and_receive([Message(content, VICTIM, kind)])[0]

    def train(self):
        rounds = Rounds(lambda: {n: f"school {n}" for n in NODES}, print, Patience(1, 0, 1))
        self.grid.serve(server_app(self.coordinator, rounds.collect, tuple))


@pytest.fixture
def bench(cohort, tmp_path):
    return Bench(cohort, tmp_path)


@pytest.fixture
def private_bench(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds_module.time, "sleep", lambda _: None)
    return Bench(cohort, tmp_path, Budget())


def lose(reply, request):
    return Message(Error(0), reply_to=request)


OTHERS = [node for node in NODES if node != VICTIM]


def test_the_sum_is_exact_and_each_part_looks_random(bench):
    seen = []
    bench.on_reply[Stage.COLLECT_MASKED_VECTORS] = lambda reply, _: seen.append(reply.content)
    bench.assert_sum_of(bench.attempt(), NODES)
    assert list(seen[0]) == [secagg.RECORD]
    parts = seen[0][secagg.RECORD][Key.MASKED_PARAMETERS]
    masked = secagg.read_masked(parts, bench.coordinator.update_size) / 2**62
    assert masked.std() == pytest.approx(12**-0.5, rel=0.15)
    kinds = [entry.kind for entry in bench.ledgers[VICTIM].entries[1:]]
    assert kinds == ["public keys", "encrypted key shares", "masked update", "unmasking shares"]


@pytest.mark.parametrize("stage", Stage.all())
def test_a_school_may_drop_out_at_any_stage(bench, stage):
    bench.on_reply[stage] = lose
    bench.assert_sum_of(bench.attempt(), NODES if stage == Stage.UNMASK else OTHERS)


@pytest.mark.parametrize(
    ("stage", "change"),
    [
        (Stage.SETUP, lambda f: f.update({Key.THRESHOLD: 2})),
        (Stage.SETUP, lambda f: f.update({Key.SHARE_NUMBER: 3})),
        (Stage.SETUP, lambda f: f.update({Key.SHARE_NUMBER: 9})),
        (Stage.SHARE_KEYS, lambda f: (f.pop("11"), f.pop("12"))),
        (Stage.COLLECT_MASKED_VECTORS, lambda f: f.update({Key.SOURCE_LIST: [11, 12]})),
        (Stage.COLLECT_MASKED_VECTORS, lambda f: f.update({Key.SOURCE_LIST: [11, 11, 11, 11]})),
        (Stage.UNMASK, lambda f: f.update({Key.DEAD_NODE_ID_LIST: [11]})),
        (Stage.UNMASK, lambda f: f.update({Key.ACTIVE_NODE_ID_LIST: [11, 13, 13, 13]})),
        (Stage.UNMASK, lambda f: f.update({Key.ACTIVE_NODE_ID_LIST: [11, 12, 13]})),
    ],
)
def test_a_request_outside_the_quorum_is_refused(bench, stage, change):
    bench.on_request[stage] = change
    bench.attempt()
    assert bench.sum.refusals == {VICTIM: Refusal.QUORUM}


def test_a_request_without_masks_is_refused(bench):
    content = write_request(bench.coordinator.plan, bench.coordinator.parameters)
    for kind in ("train", "evaluate", "train.other"):
        assert bench.ask(content, kind).error.code == Refusal.UNMASKED
    with pytest.raises(ValueError, match="content is None"):
        plain_sum(bench.grid, bench.coordinator)
    bench.on_request[Stage.SETUP] = lambda fields: fields.update({Key.MOD_RANGE: 2})
    bench.attempt()
    assert bench.sum.refusals == {VICTIM: Refusal.UNMASKED}


def test_an_update_is_not_sent_twice_under_one_mask(bench):
    requests = []
    bench.on_reply[Stage.COLLECT_MASKED_VECTORS] = lambda reply, r: (
        requests.append(r) or lose(reply, r)
    )
    bench.attempt()
    bench.on_reply.clear()
    again = requests[0].content
    again[secagg.RECORD][Key.STAGE] = Stage.COLLECT_MASKED_VECTORS
    assert bench.ask(again).has_error()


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


@pytest.mark.parametrize("spoil", [lambda u: u[:-1], lambda u: u[:1], lambda u: u * np.nan])
def test_the_coordinator_leaves_out_a_malformed_update(bench, spoil):
    def alter(reply, _):
        parts = reply.content[secagg.RECORD][Key.MASKED_PARAMETERS]
        vector = secagg.read_masked(parts, bench.coordinator.update_size)[1:]
        parts[1] = write_vector(spoil(vector))["arrays"]["vector"].data

    bench.on_reply[Stage.COLLECT_MASKED_VECTORS] = alter
    bench.assert_sum_of(bench.attempt(), OTHERS)


def test_masks_from_another_generator_are_noticed(bench, monkeypatch):
    from flwr.common.secure_aggregation.secaggplus_utils import pseudo_rand_gen

    monkeypatch.setattr(secagg._client, "pseudo_rand_gen", pseudo_rand_gen)
    with pytest.raises(RoundError, match="did not cancel"):
        bench.attempt()


def test_an_error_that_quotes_the_log_stays_at_the_school(bench, caplog):
    def fail(*_):
        raise KeyError("MARKER")

    bench.schools[VICTIM].update = fail
    bench.assert_sum_of(bench.attempt(), OTHERS)
    assert "MARKER" in caplog.text
    assert not any(b"MARKER" in message for message in bench.traffic)


def test_a_run_whose_retries_use_up_the_budget_ends_with_its_last_model(private_bench):
    bench = private_bench
    for _ in range(bench.terms.releases - 1):
        bench.attempt()
    bench.train()
    assert bench.coordinator.plan.rounds_done == 1
    assert 3.999 < bench.coordinator.model.privacy.epsilon <= 4
    with pytest.raises(RoundError):
        bench.attempt()
    assert set(bench.sum.refusals.values()) == {Refusal.BUDGET}
    assert all(3.999 < ledger.entries[-1].epsilon <= 4 for ledger in bench.ledgers.values())


def test_a_second_run_that_cannot_be_finished_spends_nothing(private_bench):
    bench = private_bench
    for _ in range(bench.terms.releases - 1):
        bench.attempt()
    bench.coordinator = Coordinator(bench.curriculum, bench.terms, "1", seed=0)
    bench.train()
    assert bench.coordinator.plan.releases == 0
    assert {ledger.entries[-1].kind for ledger in bench.ledgers.values()} == {"refusal: budget"}


@pytest.mark.parametrize("claim", [{"releases": 1}, {"releases": 0, "run": "1"}])
def test_a_models_label_is_checked_against_the_schools_ledger(private_bench, claim, caplog):
    bench, received = private_bench, []
    bench.train()
    bench.gates[VICTIM]._on_ending = lambda _, model: received.append(model.privacy)
    plan, model = bench.coordinator.plan, bench.coordinator.model
    bench.ask(write_ending(plan.model_copy(update=claim), model), ENDING)
    assert received == [model.privacy]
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
    coordinator.apply(Sum(np.full(coordinator.update_size, -1e6), 5))
    assert coordinator.parameters.max() == 50


def test_a_round_that_keeps_failing_fails_the_run(private_bench):
    for node in NODES[:2]:
        private_bench.gates[node] = lambda request, _: lose(None, request)
    with pytest.raises(RunError, match="3 schools answered, and the quorum is 4"):
        private_bench.train()
    assert private_bench.coordinator.plan.releases == 0
