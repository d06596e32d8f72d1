"""A bundle's `contribute` in each runtime, with a real gateway and with one that misbehaves."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import ebbtrace
from aggregators import SEALING_KEY, VERIFY_KEY, counted
from contributors import InChromium, InNode, InPython, RefusalError, advice
from devices import DAY, learner_after
from ebbtrace.federation import certificates
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.device_model import device_model
from ebbtrace.federation.gateway_file import Gateway
from ebbtrace.federation.groups import Group
from ebbtrace.federation.terms import Terms
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace.reports.calls import id_of
from ebbtrace.reports.signs import bits_for, signs_of
from ebbtrace_client.device.export import write_bundle
from ebbtrace_client.device.graphs.revision import REVISION
from ebbtrace_client.device.graphs.rounds.tasks import PREFIX, kinds_of, setting_of
from ebbtrace_client.device.parity import varied_answers
from ebbtrace_client.device.part_parity import invented_request, school_part
from ebbtrace_client.device.runtime.ebbtrace_device import Bundle
from ebbtrace_client.device.runtime.making import secure_dither
from ebbtrace_client.gateway import periods
from ebbtrace_client.gateway.store import Store
from ebbtrace_client.gateway.supervisor import Listener
from ebbtrace_client.gateway.tickets import issue_tickets
from ebbtrace_simulations.cohorts.partitions import kept_back
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate
from gateway_door import free_port
from scripted_gateway import (
    FEDERATION,
    NAME,
    OTHER_KEY,
    OTHER_SIGNING_KEY,
    SEED,
    SIGNING_KEY,
    SILENCE,
    ScriptedGateway,
    signed_model,
    signed_round,
)
from sites import Site

TASK = "items"
# Only the link and the store differ between Node and a browser.
WITHOUT_A_BROWSER = pytest.mark.parametrize("runtime", ["python", "node"], indirect=True)
APP = """import sys, time
from ebbtrace_device import Bundle, Learner
assert not {"cryptography", "Crypto"} & sys.modules.keys()
from ebbtrace_contribute import contribute, newest
helper = contribute(Learner(newest(Bundle("."), sys.argv[1])), "a-ticket", sys.argv[1])
while helper.status["state"] == "waiting":
    time.sleep(0.001)
print(helper.status["state"], "ebbtrace" in sys.modules)
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory, cohort):
    """A course that nobody has answered, exported for a scripted gateway."""
    home = tmp_path_factory.mktemp("contribute")
    authority, key = certificates.issue("127.0.0.1", certificates.GATEWAY)
    tls = home / "certificate.pem", home / "key.pem"
    tls[0].write_text(authority), tls[1].write_bytes(key)
    scripted = ScriptedGateway(*tls)
    model = ebbtrace.new_model(cohort.log[["concept", "item"]].drop_duplicates("item"))
    gateway = Gateway(
        url=scripted.url,
        authority=authority,
        federation=FEDERATION,
        gateway=NAME,
        curriculum=model.curriculum,
        architecture=model.architecture,
        signing_key=SIGNING_KEY,
        sealing_key=SEALING_KEY.hex(),
        epsilon=4,
        delta=1e-5,
        period=1,
    )
    write_bundle(model, folder := home / "bundle", gateway)
    setting, answers = setting_of(gateway), varied_answers(model, 30, seed=5)
    kind = kinds_of(setting)[TASK]
    request, size = invented_request(kind, setting), kind.sizes(setting)[1]
    part, bits = school_part(kind, setting, answers[:20], request), bits_for(size)
    draws = np.random.default_rng(0).normal(size=bits)
    yield SimpleNamespace(
        **{"folder": folder, "tls": tls, "scripted": scripted, "model": model, "bits": bits},
        **{"answers": answers[:20], "later": answers[20:]},
        gateway=gateway.model_dump(mode="json", exclude={"curriculum"}),
        round=lambda **changes: signed_round(
            **{"task": TASK, "size": size, "request": request} | changes
        ),
        draws=draws.tolist(),
        signs=list(signs_of(part, SEED, draws)),
        dither_alone=list(draws > 0),
    )
    scripted.stop()


@pytest.fixture(scope="module")
def python(world):
    return InPython(world.folder, world.answers)


@pytest.fixture(scope="module")
def node(world, web_tools):
    node = InNode(world.folder, world.answers)
    with node.process:
        yield node
        node.process.kill()


@pytest.fixture(scope="module")
def chromium(world, browser, libraries):
    (site := Site(world.folder)).publish()
    for name, content in libraries.items():
        (site.folder / name).write_bytes(content)
    with browser.new_page(ignore_https_errors=True) as page:
        page.goto(f"{site.origin}/manifest.json")
        yield InChromium(page, world.answers)
    site.stop()


@pytest.fixture(params=["python", "node", "chromium"])
def runtime(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def gateway(world):
    world.scripted.reset()
    return world.scripted


@pytest.fixture
def app(runtime, world, tmp_path):
    """Each `start` and `step` is a new start of the app, with the same store."""
    store = tmp_path / "ada"
    options = {"ticket": "a-ticket", "store": store, "draws": world.draws}

    def ship(exported_id=None, manifest=(), **changes):
        runtime.ship({"gateway": world.gateway | changes, **dict(manifest)}, exported_id)

    def start(**changes):
        return runtime.start(options | {"background": False} | changes)

    def step(**changes):
        return status_of(runtime, start(**changes))

    def run():
        """Name the run whose model `newest` gives."""
        return runtime.manifest(store).get("run")

    ship()
    return SimpleNamespace(store=store, options=options, ship=ship, start=start, step=step, run=run)


@pytest.fixture(scope="module")
def trained(world, cohort):
    """A private federation's models of that course, by clock and by whether they are supported."""
    names, models = world.model.curriculum, {}
    terms = Terms.of(names, world.model.architecture, 3, Budget(), rounds=2)
    yes = Support(supported=True, reasons=[])
    for table in (cohort.log, cohort.log.drop(columns="time")):
        log = ebbtrace.read_log(table)
        clients = Clients(log, log.learner % 3, kept_back(log, 0))
        model = federate(clients, names, terms, 0, batched=True)[-1]
        models[model.architecture.clock, False] = model
        supported = replace(model, verdict=Verdict(forgetting=yes, transfer=yes))
        models[model.architecture.clock, True] = supported
    return models


@pytest.fixture(scope="module")
def exports(trained, tmp_path_factory):
    folders = {case: tmp_path_factory.mktemp("trained") for case in trained}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ebbtrace_client.device.export._CHECKED_ANSWERS", 10)
        for case, folder in folders.items():
            ebbtrace.export(trained[case], folder)
    return {case: Bundle(folder) for case, folder in folders.items()}


@pytest.fixture(scope="module")
def listener(world, tmp_path_factory):
    periods.begin(folder := tmp_path_factory.mktemp("gateway"))
    with Listener(folder, "127.0.0.1", port := free_port(), *world.tls):
        yield folder, f"https://127.0.0.1:{port}"


def status_of(runtime, helper):
    (status,) = runtime.steps(helper)
    return SimpleNamespace(**status, is_new=status.get("hasNewModel", status.get("has_new_model")))


def signs_in(world, report, offer):
    return counted([report], world.bits, offer["call"])


def test_a_real_gateway_gets_the_learners_signs_and_passes_on_its_model(
    app, runtime, world, listener, trained
):
    (folder, url), name = listener, type(runtime).__name__
    store, ticket, offer = Store(folder), issue_tickets(folder, name)[name], world.round(run=name)
    app.ship(url=url)
    assert app.step(ticket="unknown").state == "ticket"
    store.open(*offer.values(), VERIFY_KEY, list(Group), level=1)
    store.publish(*signed_model(device_model(trained["days", True], FEDERATION, name)).values())
    first, second = app.step(ticket=ticket), app.step(ticket=ticket)
    assert (first.state, first.reports, first.spent, first.is_new) == ("sent", 1, 0.25, True)
    assert (second.state, second.spent, app.run()) == ("waiting", 0.25, name)
    (report,) = store.reports(id_of(offer["call"]), 0, 9)
    assert signs_in(world, report, offer) == world.signs != world.dither_alone


@pytest.mark.parametrize("mishap", ["empty", "lose"])
@WITHOUT_A_BROWSER
def test_a_learner_without_a_part_sends_pure_dither(app, runtime, world, gateway, mishap):
    offer = gateway.replies["round"] = world.round(deadline=1)  # The device's clock is far ahead.
    helper = app.start()
    assert not gateway.asked
    getattr(runtime, mishap)()
    assert runtime.steps(helper)[0]["state"] == "sent"
    assert signs_in(world, *gateway.posted, offer) == world.dither_alone


@WITHOUT_A_BROWSER
def test_the_default_dither_is_fresh_and_normal(app, runtime, world, gateway):
    runtime.empty()
    for number in (1, 2):
        offer = gateway.replies["round"] = world.round(round=number)
        app.step(draws=None)
        gateway.posted[-1] = signs_in(world, gateway.posted[-1], offer)
    # These are unseeded, and the bounds are six standard deviations wide.
    assert 0.31 < np.mean(np.not_equal(*gateway.posted)) < 0.69
    assert stats.kstest(secure_dither(2**16, None), "norm").pvalue > 1e-9


def check_refusals(app, runtime, gateway, cases):
    helper = app.start()
    for reply, state, words in cases:
        gateway.replies["round"] = reply
        status = status_of(runtime, helper)
        assert (status.state, status.spent, words in status.detail) == (state, 0, True), status
    assert set(gateway.asked) == {"round", "model"}


@WITHOUT_A_BROWSER
def test_a_false_round_gets_nothing_and_costs_nothing(app, runtime, world, gateway):
    good = world.round()
    cases = [
        (good | {"deadline": 5}, "refused", "did not sign"),
        (good | {"parameters": good["parameters"][::-1]}, "refused", "not the signed ones"),
        (world.round(federation="another"), "refused", "the app needs an update"),
        (world.round(gateway="another"), "refused", "another gateway"),
        (world.round(cost=-1), "refused", "cost is out of range"),
        (world.round(cost=1.01), "refused", "cost is out of range"),
        (world.round(request=np.array([np.nan])), "refused", "parameters are out of range"),
        (world.round(request=np.zeros(3)), "refused", "does not fit"),
        (world.round(task="send the answers"), "refused", "does not fit"),
        (world.round(size=7), "refused", "does not fit"),
        ({"call": 1}, "refused", "round was refused"),
    ]
    check_refusals(app, runtime, gateway, cases)


def test_a_bad_reply_gets_nothing_and_costs_nothing(app, runtime, world, gateway):
    gateway.replies["elsewhere"] = world.round()
    elsewhere = 307, b"", {"Location": f"{gateway.url}/v1/elsewhere"}
    cases = [
        (world.round(key=OTHER_KEY), "refused", "did not sign"),
        ((200, b"<html>", {}), "refused", "not JSON"),
        ((200, bytes(2**22 + 1), {}), "refused", "more than"),
        ((200, b"{", {"Content-Length": 9}), "offline", "gateway"),
        (elsewhere, "offline", "gateway"),
        (503, "offline", "503"),
        (None, "offline", "cannot be reached"),
    ]
    check_refusals(app, runtime, gateway, cases)


@WITHOUT_A_BROWSER
def test_a_report_is_charged_first_and_sent_again_as_it_was(app, world, gateway):
    gateway.replies["round"] = world.round()
    for reply, state in [(None, "offline"), (410, "waiting"), (201, "sent"), (201, "waiting")]:
        gateway.replies["reports"] = reply
        status = app.step(draws=None)
        assert (status.state, status.reports, status.spent) == (state, 1, 0.25)
    assert (len(set(gateway.posted)), gateway.statuses.count(201)) == (1, 1)


@WITHOUT_A_BROWSER
def test_a_round_that_closes_meanwhile_costs_nothing(app, world, gateway):
    replies = iter([world.round(), 204])
    gateway.replies["round"] = lambda _: next(replies)
    assert (app.step().spent, gateway.posted) == (0, [])


@WITHOUT_A_BROWSER
def test_only_a_new_period_renews_the_budget(app, world, gateway):
    def state_after(run, cost, **changes):
        gateway.replies["round"] = world.round(run=run, cost=cost, round=len(gateway.asked))
        return app.step(**changes).state

    assert [state_after("a", 0.6), state_after("b", 0.6)] == ["sent", "spent"]
    app.ship("an update", url=f"{gateway.url}/moved", epsilon=8, sealing_key="09" * 32)
    assert state_after("b", 0.6, ticket="reissued") == "spent"
    app.ship(period=2)
    # What the app gave to a run before its update still counts in that run.
    assert [state_after("a", 0.6), state_after("b", 0.75)] == ["spent", "sent"]
    app.ship(period=1)
    assert [state_after("c", 0.3), state_after("c", 0.25)] == ["spent", "sent"]
    assert len(gateway.posted) == 3


def test_a_damaged_count_is_spent_until_a_new_period(app, runtime, world, gateway):
    gateway.replies["round"] = world.round()
    app.step()
    runtime.damage(app.store)
    gateway.replies["round"] = world.round(round=2)
    assert [(status := app.step()).state, status.spent, len(gateway.posted)] == ["spent", 1, 1]
    app.ship(period=2)
    assert app.step().state == "sent"


def test_racing_processes_send_one_report_for_a_call_and_none_past_the_budget(
    app, runtime, world, gateway
):
    """Each charge here is from a process that found the budget whole just before."""
    offer = gateway.replies["round"] = world.round(cost=0.6)
    helper, gateway.replies["reports"] = app.start(), 503
    for report in ("first", "second"):
        runtime.charge(app.store, id_of(offer["call"]).hex(), 0.6, report)
    assert status_of(runtime, helper).spent == 0.6
    runtime.charge(app.store, "0" * 64, 0.6, "for another call")
    assert (status_of(runtime, helper).state, gateway.posted) == ("spent", [b"first"])


def test_a_stop_ends_a_request_and_nothing_follows(app, runtime, gateway):
    gateway.replies["round"] = SILENCE
    helper = app.start(background=True)
    assert gateway.is_holding.wait(30)
    assert runtime.stop(helper)["state"] == "stopped"
    assert gateway.was_left.wait(20)
    assert (status_of(runtime, helper).state, gateway.asked) == ("stopped", ["round"])


@pytest.mark.parametrize(("seconds", "signs"), [(0, "signs"), (14, "signs"), (16, "dither_alone")])
@WITHOUT_A_BROWSER
def test_the_time_of_sending_does_not_show_how_long_computing_took(
    app, runtime, world, gateway, seconds, signs
):
    offer = gateway.replies["round"] = world.round()
    gateway.replies["reports"] = 201, b"", {"Retry-After": "40"}
    sent, again = runtime.live(app.options, 2, seconds)
    assert 17 <= sent <= 23
    assert 40 <= again - sent <= 60
    assert signs_in(world, *gateway.posted, offer) == getattr(world, signs)


@pytest.mark.parametrize(
    ("reply", "rests"),
    [
        (None, [5, 10, 20, 40, 80, 160, 300, 300]),
        ((204, b"", {"Retry-After": "2"}), [2, 2, 2]),
        ((204, b"", {"Retry-After": "9" * 30}), [3600]),
        ((429, b"", {"Retry-After": "15"}), [15, 15, 20]),
    ],
)
@WITHOUT_A_BROWSER
def test_it_rests_as_asked_and_backs_off(app, runtime, gateway, reply, rests):
    gateway.replies["round"] = reply
    jitter = np.diff([0, *runtime.live(app.options, len(rests), 0)]) / rests
    assert ((jitter > 1) & (jitter < 1.5)).all()
    assert gateway.asked.count("model") <= 1


@WITHOUT_A_BROWSER
def test_only_a_signed_newer_model_of_the_federation_is_used(app, runtime, gateway, trained):
    def offered(run, federation=FEDERATION, **options):
        model = device_model(trained["days", True], federation, run)
        gateway.replies["model"] = signed_model(model, **options)
        return app.step().state, app.run()

    assert (app.run(), app.step().is_new) == (None, False)
    assert [offered("run 2"), app.step().is_new] == [("waiting", "run 2"), True]
    assert gateway.statuses[-1] == 304
    for refused in (offered("run 1"), offered("run 3", "another"), offered("run 3", key=OTHER_KEY)):
        assert refused == ("refused", "run 2")
    app.ship(signing_key=OTHER_SIGNING_KEY)
    assert app.run() is None
    app.ship("an update")
    assert app.run() == "run 2"
    app.ship("an update with a later model", {"run": "run 4"})
    assert [app.run(), offered("run 3")] == ["run 4", ("refused", "run 4")]
    # After new terms, the gateway still has the model that the bundle was exported from.
    assert [offered("run 4", "the last"), app.step().is_new] == [("waiting", "run 4"), False]
    assert offered("run 5") == ("waiting", "run 5")
    runtime.damage(app.store)
    assert [app.run(), app.step().is_new] == ["run 4", True]


@WITHOUT_A_BROWSER
def test_a_passed_on_model_gives_the_very_graphs_and_values_of_its_export(
    app, runtime, gateway, trained, exports
):
    assert len({str(bundle.manifest) for bundle in exports.values()}) == len(trained) == 4
    for run, (case, model) in enumerate(trained.items()):
        gateway.replies["model"] = signed_model(device_model(model, FEDERATION, str(run)))
        app.step()
        found, wanted = runtime.manifest(app.store), exports[case].manifest
        graphs = {n: f for n, f in found["graphs"].items() if not n.startswith((PREFIX, REVISION))}
        assert {name: found[name] for name in wanted} | {"graphs": graphs} == wanted


@WITHOUT_A_BROWSER
def test_a_learner_moves_to_a_passed_on_model_as_to_its_export(
    app, runtime, world, gateway, trained, exports
):
    model, time = trained["days", True], world.later[-1].time + 3 * DAY
    gateway.replies["model"] = signed_model(device_model(model, FEDERATION, "run 1"))
    helper = app.start()
    assert status_of(runtime, helper).is_new
    chances, *advised = runtime.move(app.store, world.later, time)
    learner = learner_after(exports["days", True], world.answers)
    wanted, *wanted_advice = advice(learner, world.later, time)
    assert chances == pytest.approx(wanted, abs=0 if isinstance(runtime, InPython) else 1e-5)
    assert advised == wanted_advice
    assert not status_of(runtime, helper).is_new


@WITHOUT_A_BROWSER
def test_bad_arguments_are_refused_at_once(app, runtime, gateway):
    for changes, words in [({"ticket": "a\r\nb"}, "ticket is not one"), ({"store": 7}, "store")]:
        with pytest.raises(RefusalError, match=f"InputError: .*{words}"):
            app.start(**changes)
    app.ship(manifest={"gateway": None})
    with pytest.raises(RefusalError, match="Export it again with --gateway"):
        app.start()
    runtime.lose()
    with pytest.raises(RefusalError, match="not a Learner"):
        app.start()


def test_a_python_app_needs_no_ebbtrace_and_can_end_while_it_computes(world, gateway, tmp_path):
    gateway.replies["round"] = world.round()
    command = [sys.executable, "-B", "-c", APP, tmp_path]
    assert subprocess.check_output(command, cwd=world.folder, timeout=60) == b"working False\n"
    assert not gateway.posted


# This comes last, as it ends the process that the others share.
@pytest.mark.parametrize("runtime", ["node"], indirect=True)
def test_node_ends_while_one_helper_rests_and_another_is_unanswered(app, runtime, gateway):
    gateway.replies["round"] = 204, b"", {"Retry-After": "3600"}
    runtime.steps(app.start(background=True))
    gateway.replies["round"] = SILENCE
    app.start(background=True)
    assert gateway.is_holding.wait(30)
    runtime.process.stdin.close()
    assert runtime.process.wait(20) == 0
