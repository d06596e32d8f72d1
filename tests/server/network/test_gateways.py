"""The two aggregators, with devices, gateways and coordinators that fail or cheat."""

import math
from contextlib import suppress

import numpy as np
import pytest

from ebbtrace.errors import RunError
from ebbtrace.federation import collecting, masks
from ebbtrace.federation.collecting import RECORD, Step
from ebbtrace.federation.devices import Turnout
from ebbtrace.federation.stages import Stage
from ebbtrace.flower import ConfigRecord, Message, RecordDict
from ebbtrace.reports.calls import Call, call_statement
from ebbtrace.reports.report import MODULUS, Total, make_report, report_of_entries
from ebbtrace.reports.signs import rotated
from ebbtrace_client.gateway.refusals import RefusedError
from ebbtrace_client.gateway.store import Store
from ebbtrace_server.admin.service import Service
from ebbtrace_server.network.closing import Closing
from ebbtrace_server.network.rounds import Patience
from gateway_bench import HOUR, GatewayBench
from secure_bench import lose


@pytest.fixture
def make(cohort, tmp_path, monkeypatch):
    return lambda **members: GatewayBench(cohort, tmp_path, monkeypatch, **members)


@pytest.fixture
def bench(make):
    return make()


def assert_sum(total, expected):
    # Each report's length is rounded down to the masks' resolution.
    reports = sum(turnout.reports for turnout in total.turnouts)
    np.testing.assert_allclose(total.vector, expected, 0, (reports + 3) * masks.RESOLUTION)


def once(action):
    waiting = [action]
    return lambda *given: waiting.pop()(*given) if waiting else None


def test_bad_reports_change_nothing(bench):
    def meanwhile():
        bench.meanwhile = bench.report
        offers = bench.offers()
        (call,), (long, junk, other, twice, *_) = set(offers.values()), offers
        bits, key = bench.bits_of(call), bench.sealing_key
        bench.hand_in(long, report_of_entries(call, np.full(bits, 1000, object), key))
        sound = make_report(call, np.ones(bits), key)
        bench.hand_in(junk, sound[:32] + bench.rng.bytes(len(sound) - 32))
        elsewhere = Call.from_bytes(call)._replace(parameters="0" * 64).to_bytes()
        bench.hand_in(other, sound[:32] + make_report(elsewhere, np.ones(bits), key)[32:])
        bench.hand_in(twice, sound)
        bench.sent.append((Call.from_bytes(call), np.ones(bits)))
        with pytest.raises(RefusedError, match="has reported"):
            bench.hand_in(twice, make_report(call, np.ones(bits), key))

    bench.meanwhile = meanwhile
    total = bench.collect()
    assert_sum(total, bench.signs_sum(total))
    assert total.turnouts[0].reports == len(bench.sent) == total.turnouts[0].wanted - 3
    assert not list(bench.folder.rglob("*.shares"))


def test_gateways_and_schools_make_one_sum(make):
    bench = make(named=("app", "other app"), schools="AB")
    plan, parameters = bench.coordinator.plan, bench.coordinator.parameters
    total = bench.collect()
    logs = sum(bench.members[name].update(plan.kind, parameters, plan.share) for name in "AB")
    assert_sum(total, bench.signs_sum(total) + rotated(logs, total.rotation))
    assert (total.schools, len(total.turnouts)) == (4, 2)


@pytest.mark.parametrize(("schools", "adders"), [("", 2), ("AB", 1.5)])
def test_the_sum_has_all_the_noise_that_is_due(make, schools, adders):
    bench, found = make(schools=schools, is_noised=True), []
    for _ in range(3):
        plan, parameters = bench.coordinator.plan, bench.coordinator.parameters
        total = bench.collect()
        noise = total.vector - bench.signs_sum(total)
        for name in schools:
            bench.members[name].stands_for = 0
            own = bench.members[name].update(plan.kind, parameters, plan.share)
            bench.members[name].stands_for, noise = 1, noise - rotated(own, total.rotation)
        found.append(noise / bench.terms.noise_multiplier(total.share))
        bench.coordinator.apply(total)
    assert np.concatenate(found).var() == pytest.approx(adders, rel=0.14)


def test_a_share_that_wraps_round_the_prime_moves_the_sum_no_further(bench):
    def words(value):
        total = Total(256)
        total.add((value % MODULUS).to_bytes(16, "little") * 256)
        return collecting.gateways_words(total, bench.coordinator.plan)[1]

    step = words(2) - words(1)
    assert 0 <= words(0) - words(-1) <= step


def test_a_gateway_cannot_have_a_report_counted_twice(bench):
    def doubled(reply, _):
        messages = reply.content[RECORD]["messages"]
        reply.content[RECORD]["messages"] = messages[:1] * len(messages)

    bench.on_reply[Step.VERIFY] = doubled
    assert bench.collect().turnouts[0].reports == 1


@pytest.mark.parametrize("field", ["verify_key", "signature", "parameters"])
def test_a_gateway_refuses_a_call_that_is_not_the_one_that_was_opened(bench, field):
    def swap(content):
        if field == "parameters":
            content["arrays"]["vector"] = type(content["arrays"]["vector"])(asked + 1)
        else:
            content[RECORD][field] = content[RECORD][field][::-1]

    def meanwhile():
        bench.report()
        bench.on_request[Step.OPEN] = swap

    asked, bench.meanwhile = bench.coordinator.parameters, meanwhile
    with pytest.raises(RunError, match="keeps failing"):
        bench.collect()
    assert {Step.VERIFY, Stage.UPDATE}.isdisjoint(e.kind for e in bench.ledgers["app"].entries)


def test_a_gateway_passes_on_no_call_whose_cost_is_too_low(bench):
    def cheapen(content):
        true = Call.from_bytes(bench.gateways._call("app", bench.coordinator))
        statement = call_statement(
            true._replace(cost=true.cost / 2).to_bytes(), content[RECORD]["deadline"]
        )
        content[RECORD]["signature"] = bench.secrets.sign(statement)

    bench.on_request[Step.OPEN] = cheapen
    with pytest.raises(RunError, match="keeps failing"):
        bench.collect()
    assert not bench.sent


def test_a_released_call_is_never_summed_again(bench):
    before, keeper = bench.coordinator.progress, bench.gates["app"]
    bench.collect()
    # The store refuses by itself, even if the ledger would let it pass.
    bench.coordinator.progress, keeper._check_budget = before, lambda _: None
    with pytest.raises(RunError, match="keeps failing"):
        bench.collect()
    assert [entry.kind for entry in bench.ledgers["app"].entries].count(Stage.UPDATE) == 1

    # A coordinator that starts from an old checkpoint reads the ledger, and makes a new call.
    bench.start_coordinator()
    total = bench.collect()
    assert_sum(total, bench.signs_sum(total))
    assert bench.coordinator.progress.spent > total.share


@pytest.mark.parametrize("step", [*Step, *Stage])
def test_a_gateway_that_dies_loses_one_attempt_at_most(bench, step):
    def die(reply, request):
        bench.start("app")
        return lose(reply, request)

    bench.on_reply[step] = once(die)
    total = bench.collect()
    assert_sum(total, bench.signs_sum(total))
    attempts = {call.attempt: call.cost for call, _ in bench.sent}
    updates = [entry for entry in bench.ledgers["app"].entries if entry.kind == Stage.UPDATE]
    has_left = step in (Stage.UPDATE, Stage.SURVIVORS, Stage.UNMASK)
    assert len(attempts) == len(updates) == bench.coordinator.progress.releases == 1 + has_left
    assert Store(bench.folder / "app").largest_total() >= max(attempts.values())


def test_schools_wait_for_a_gateway_that_is_away_until_the_deadline(make):
    bench = make(schools="ABCD")
    bench.coordinator.apply(bench.collect())

    def come_back():
        bench.offline = set() if bench.now > began + 60 else bench.offline
        bench.report()

    began, bench.offline, bench.meanwhile = bench.now, {"app"}, come_back
    bench.coordinator.apply(total := bench.collect())
    assert total.turnouts[0].reports

    began, bench.offline, bench.meanwhile = bench.now, {"app"}, tuple
    assert bench.collect().turnouts == ()
    assert HOUR <= bench.now - began < 1.2 * HOUR


def test_a_round_closes_at_its_deadline_whatever_restarts(bench):
    class RestartError(Exception):
        pass

    def restart():
        if bench.now > started + HOUR / 3:
            raise RestartError

    began, total, bench.meanwhile = bench.now, None, once(lambda: bench.report(most=2))
    while total is None:
        opening, started = bench.gateways.opening, bench.now
        bench.start_coordinator()
        bench.gateways.opening, first = opening, bench.meanwhile
        bench.meanwhile = lambda first=first: (first(), restart())
        with suppress(RestartError):
            total = bench.collect()
    assert total.turnouts[0].reports == 2
    assert HOUR <= bench.now - began < 1.2 * HOUR


def test_a_run_does_not_begin_with_too_few_devices(bench):
    def meanwhile():
        if bench.now > began + 2 * HOUR and len(bench.tickets["app"]) < 100:
            assert "a run needs about 100" in bench.gateways.news(bench.coordinator)
            assert not bench.coordinator.progress.releases
            bench.issue(range(40, 150))
        bench.report()

    began, bench.meanwhile = bench.now, meanwhile
    bench.start_coordinator(least_devices=100)
    assert bench.collect().turnouts[0].tickets > 90
    assert math.isclose(bench.now - began, 2 * HOUR, rel_tol=0.5)


def test_one_absence_does_not_hold_up_a_pilot_of_three(bench):
    closing, first = Closing(HOUR, least_devices=2), bench.coordinator
    assert not closing.are_too_few([Turnout(reports=0, wanted=1, tickets=3)], first)
    assert closing.are_too_few([Turnout(reports=0, wanted=1, tickets=1)], first)


def test_reports_that_fail_their_proof_do_not_count_towards_enough(bench):
    def meanwhile():
        for ticket, call in bench.offers().items():
            entries = np.full(bench.bits_of(call), 2, object)
            bench.hand_in(ticket, report_of_entries(call, entries, bench.sealing_key))
        if bench.now > began + 2 * HOUR:
            raise TimeoutError

    began, bench.meanwhile = bench.now, meanwhile
    bench.start_coordinator(least_devices=10)
    with pytest.raises(TimeoutError):
        bench.collect()
    assert "reports fail their proof" in bench.gateways.news(bench.coordinator)
    assert not bench.coordinator.progress.releases


def test_dormant_tickets_hold_no_round_open_but_a_holiday_does(bench):
    bench.issue(range(40, 400))
    bench.tickets["app"] = bench.tickets["app"][:100]
    bench.start_coordinator(least_devices=40)
    for _ in range(2):
        bench.coordinator.apply(bench.collect())
    # All who are active have now paid for more than their turn.
    bench.coordinator.progress = bench.coordinator.progress._replace(spent=0.15)
    bench.gates["app"]._check_budget = lambda _: None
    wanted = bench.collect().turnouts[0]
    assert wanted.reports / wanted.wanted * wanted.tickets < 20 < wanted.kept_up

    bench.coordinator.progress, bench.meanwhile = (
        bench.coordinator.progress._replace(spent=0.9),
        tuple,
    )
    with pytest.raises(AssertionError, match="never closed"):
        bench.collect()


def test_no_gateway_can_hold_up_the_others_for_ever(make):
    def boast(reply, _):
        reply.content[RECORD].update(wanted=10**9, tickets=10**18)

    def go_on(reply, request):
        bench.now += 60
        return Message(RecordDict({RECORD: ConfigRecord(endless)}), reply_to=request)

    bench, endless = make(named=("app", *"BCDE")), {"messages": [b""], "accepted": []}
    bench.on_reply = {Step.OPEN: boast, Step.VERIFY: go_on, Step.ACCEPT: go_on}
    began = bench.now
    assert len(bench.collect().turnouts) == 4
    assert bench.now - began < 2.2 * HOUR


@pytest.mark.parametrize("is_spent", [False, True])
def test_a_failed_run_takes_no_more_reports(bench, is_spent):
    def fail():
        bench.report(most=2)
        raise TimeoutError

    bench.meanwhile = fail
    with pytest.raises(TimeoutError):
        bench.collect()
    assert bench.offers()
    bench.rounds.announce_failure(bench.grid, bench.coordinator, is_spent)
    assert not bench.offers()
    assert bool(list(bench.folder.rglob("*.shares"))) != is_spent


def test_a_label_with_devices_is_the_whole_budget_or_more(bench):
    least, more = (bench.terms.privacy(spent).epsilon for spent in (0.5, 1.9))
    assert 3.99 < least <= 4 < 5.5 < more


def test_a_restored_checkpoint_repeats_no_call(bench):
    def resumed():
        return Service(bench.federation, False, False, 0, Patience(1, 0, 1), Closing(1, 1))

    (first := resumed())._record("waiting", "")
    backup = bench.federation.run_file.read_bytes()
    first._coordinator.count_release()
    first._record("training", "")
    bench.federation.run_file.write_bytes(backup)
    assert resumed()._coordinator.plan.releases == 1
