"""From a list of questions to a trained model, with real processes, Python devices and Chromium."""

import base64
import json
import math
import pickle
import re
import signal
import struct
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from district import free_port
from ebbtrace.federation import masks
from ebbtrace.federation.collecting import Step
from ebbtrace.federation.stages import Stage
from ebbtrace.reports.report import report_size
from ebbtrace_client.device.runtime.ebbtrace_contribute import contribute, newest
from ebbtrace_client.device.runtime.ebbtrace_device import Bundle, Learner
from ebbtrace_client.gateway.folder import GatewayFolder
from ebbtrace_simulations.federation.devices import Devices
from relay import Relay

LEARNERS, MOST_BITS, PART_MARK, EPSILON = 7, 1024, 0.6180339887, 100
_IN_CHROMIUM = """async ([answers, ticket, draws]) => {
  const [ort, prio3, hpke, { Bundle, Learner }, { contribute, newest }] = await Promise.all(
    ["ort.wasm.bundle.min.mjs", "prio3.js", "hpke.js", "ebbtrace_device.mjs",
      "ebbtrace_contribute.mjs"].map((name) => import(`./${name}`)));
  ort.env.wasm.numThreads = 1;
  const bundle = await Bundle.load(ort, ".");
  const learner = await Learner.open(bundle);
  for (const [item, concepts, correct, time] of answers) {
    await learner.record(item, concepts, correct, { time });
  }
  globalThis.made = [];
  const dither = (bits, call) => (made.push(call.attempt), draws.slice(0, bits));
  globalThis.helper = await contribute(learner,
    { ticket, libraries: { prio3, hpke }, store: "own", background: false, dither });
  globalThis.forecast = async () => (await Learner.fromBytes(
    await newest(bundle, "own"), await learner.toBytes())).predict(answers[0][0], answers[0][1]);
}"""
_HEADERS = [
    "host",
    "authorization",
    "content-type",
    "content-length",
    "if-none-match",
    "accept",
    "accept-encoding",
    "accept-language",
    "connection",
    "origin",
    "user-agent",
    "cache-control",
    "pragma",
    "priority",
    "referer",
]


def marked_log():
    log = ebbtrace.generate_cohort(LEARNERS, 3, 25, seed=2).log
    kinds = {"learner": str, "item": str, "concept": str, "correct": float}
    log = log[list(kinds)].astype(kinds)
    log["time"] = 1.7e9 + 40_000.123 * log.groupby("learner").cumcount() + np.arange(len(log))
    log.drop_duplicates("item")[["concept", "item"]].to_csv("course.csv", index=False)
    log.loc[::5, "correct"], log.loc[3::7, "item"] = PART_MARK, "MARKER question"
    return log.assign(learner=log["learner"] + " MARKER")


def answers_of(log, name):
    own = log[log["learner"] == name]
    return [[a.item, a.concept.split("|"), a.correct, a.time] for a in own.itertuples()]


def sums_recorded():
    with Path("records/sums").open("rb") as file, suppress(EOFError):
        while True:
            yield pickle.load(file)


class Restarting:
    """A server that is killed at each of `stages`, in a round of its own, and started again."""

    def __init__(self, start, first_round, stages):
        self._start = start
        self.kills = [f"{n}:{stage}" for n, stage in enumerate(stages, first_round)]
        self._process = start(kill_at=self.kills[0])

    def has_ended(self):
        with suppress(subprocess.TimeoutExpired):
            status = self._process.wait(0)
            if status != -signal.SIGKILL:
                self.status = status
                return True
            self.kills.pop(0)
            self._process = self._start(kill_at=[*self.kills, "-"][0])
        return False


def test_devices_train_a_model_through_kills_and_no_server_sees_an_answer(
    district, run, site, libraries, browser
):
    log, relay, port = marked_log(), Relay(), free_port()
    where = "--curriculum", "course.csv", "--address", f"127.0.0.1:{district.port}"
    # Under the default budget, so few devices would leave the model where it began.
    budget = "--epsilon", EPSILON
    run("server", "create", "fed", *where, "--gateway", "app", "--rounds", 20, *budget)
    url = "--url", f"https://127.0.0.1:{relay.port}", *budget
    run("gateway", "join", "app", "fed/invitation.json", "--name", "app", *url)
    run("server", "enrol", "fed", "app/request.json")
    run("new", "course.csv", "--out", "first.ebb")
    export = "export", "first.ebb", "--out", site.folder, "--gateway", "app/gateway.json"
    assert "from the coordinator" in run(*export, status=2).err
    # A gateway that joined with a key of its own in the invitation could open both shares.
    swapped = json.loads(Path("fed/invitation.json").read_text())
    swapped["device_keys"]["sealing"] = "1" * 64
    Path("swapped.json").write_text(json.dumps(swapped))
    assert "is of the invitation" in run(*export, "--invitation", "swapped.json", status=2).err
    backwards = "--gateway", "fed/invitation.json", "--invitation", "app/gateway.json"
    assert "not an ebbtrace gateway file" in run(*export[:4], *backwards, status=2).err
    run(*export, "--invitation", "fed/invitation.json")
    site.publish()
    for name, content in libraries.items():
        (site.folder / name).write_bytes(content)
    relay.start(port, "app/tls-certificate.pem", "app/tls-key.pem")
    Path("records/sums").touch()

    as_read, bundle = ebbtrace.read_log(log), Bundle(site.folder)
    tickets = ebbtrace.issue_tickets("app", names := list(as_read.learners))
    draws, made = np.random.default_rng(0).normal(size=(LEARNERS, MOST_BITS)), defaultdict(set)
    helpers, learners = [], [Learner(bundle) for _ in names]
    for number, (name, learner) in enumerate(zip(names, learners, strict=True)):

        def dither(bits, call, number=number):
            made[call.attempt].add(number)
            return draws[number, :bits]

        for answer in answers_of(log, name):
            learner.record(*answer)
        if number:
            helpers.append(
                contribute(learner, tickets[name], str(number), background=False, dither=dither)
            )
    page = browser.new_page(ignore_https_errors=True)
    page.goto(f"{site.origin}/icon.svg")
    page.evaluate(_IN_CHROMIUM, [answers_of(log, names[0]), tickets[names[0]], draws[0].tolist()])

    def step():
        return [page.evaluate("helper.step()"), *(helper.step() for helper in helpers)]

    stages, listen = [*Step, *Stage], ("--listen", f"127.0.0.1:{port}")
    coordinator = Restarting(
        lambda **kill: district.coordinator("--least-devices", 1, **kill), 2, stages
    )
    gateway = Restarting(lambda **kill: district.gateway("app", *listen, **kill), 12, stages)
    deadline = time.monotonic() + 300
    while not coordinator.has_ended():
        assert not gateway.has_ended(), district.said("app")
        assert time.monotonic() < deadline, district.said("coordinator")
        step()
        time.sleep(0.1)
    assert coordinator.status == 0, district.said("coordinator")
    assert coordinator.kills == gateway.kills == []
    statuses = step()
    for attempt in page.evaluate("made"):
        made[attempt].add(0)

    # Each round's sum is the simulation's, and a kill cost one attempt at the most.
    home, sums = GatewayFolder(Path("app")), {p.rounds_done: (p, *x) for p, *x in sums_recorded()}
    terms, shared = home.invitation().terms, ebbtrace.load_model("fed/shared.ebb")
    simulated = Devices(as_read, home.invitation().curriculum, terms)
    assert sorted(sums) == list(range(terms.all_rounds))
    assert sums[terms.all_rounds - 1][0].releases <= terms.all_rounds + 2 * len(Stage)
    owed = np.zeros(LEARNERS)
    for plan, request, total in sums.values():
        who, bits = np.array(sorted(made[plan.releases - 1]), int), len(total.vector)
        owed[who] += terms.devices.cost(total.share) - 1e-12
        unit = terms.devices.weight(total.share) / math.sqrt(bits)
        counts = (total.vector / unit + len(who)) / 2
        np.testing.assert_allclose(counts, counts.round(), 0, 100 * LEARNERS * masks.RESOLUTION)
        assert total.turnouts[0].reports == len(who)
        # The judge's shuffles are each device's own. test_parts.py compares them for equal draws.
        if plan.kind != "judge":
            expected = simulated.count_signs(
                plan.kind, request, total.rotation, who, draws[who, :bits]
            )
            # In single precision, an entry within rounding of 0 may have either sign.
            assert np.abs(counts.round() - expected).sum() <= 1, plan.kind
    assert sum(0 in who for who in made.values()) > 1

    # Nobody has been charged too little, and every device forecasts by the trained model.
    ledger = run("gateway", "ledger", "app", "--json")
    assert ledger["updates_this_period"] >= terms.all_rounds
    assert ledger["epsilon_this_period"] <= shared.privacy.epsilon <= EPSILON
    assert (owed <= [status["spent"] for status in statuses]).all()
    assert 0.5 < owed.max() <= home.store().largest_total() <= 1
    item, concepts, *_ = answers_of(log, names[0])[0]
    trained = Learner.from_bytes(newest(bundle, "1"), learners[0].to_bytes())
    again = log[log["learner"] == names[0]]
    again = pd.concat([again, again[:1].assign(time=again["time"].max())], ignore_index=True)
    chance = ebbtrace.predict(shared, again)["p"].iloc[-1]
    assert page.evaluate("forecast()") == pytest.approx(trained.predict(item, concepts), abs=1e-5)
    assert trained.predict(item, concepts) == pytest.approx(chance, abs=1e-5)
    assert trained.bundle.manifest["run"] == shared.run == sums[0][0].run
    questions = list(bundle.questions.items())
    moved = np.subtract(trained.predict_many(questions), learners[0].predict_many(questions))
    assert np.abs(moved).max() > 5e-4

    assert_nothing_of(log, relay)


def assert_nothing_of(log, relay):
    sizes = {0, *(report_size(2**power) for power in (8, 9, 10))}
    for sent, _ in relay.connections:
        while sent:
            head, _, sent = sent.partition(b"\r\n\r\n")
            first, *lines = head.decode().lower().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines)
            assert re.fullmatch(r"(get|post|options) /v1/(round|reports|model) http/1.1", first)
            assert all(h in _HEADERS or h.startswith(("sec-", "access-control-")) for h in headers)
            size = int(headers.get("content-length", 0))
            assert size in sizes
            sent = sent[size:]

    kept = [path for name in ("fed", "app", "records") for path in Path(name).rglob("*")]
    assert not [path for path in kept if path.suffix == ".shares"]
    seen = [path.read_bytes() for path in kept if path.is_file()]
    seen = b"".join([*seen, *(way for both in relay.connections for way in both)])
    for text in re.findall(rb'"([A-Za-z0-9+/]{40,}=*)"', seen):
        seen += base64.b64decode(text + b"==")
    assert b"masked" in seen
    assert b"POST /v1/reports" in seen
    numbers = [PART_MARK, *log["time"]]
    secrets = [b"MARKER", *(str(number)[:10].encode() for number in numbers)]
    secrets += [struct.pack(order, number) for order in ("<d", ">d") for number in numbers]
    assert not [secret for secret in secrets if secret in seen]
