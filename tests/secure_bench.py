"""Both sides of a secure round in one process, with a hand on every message."""

from collections import defaultdict

import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec

import ebbtrace
from ebbtrace.federation import masks, stages
from ebbtrace.federation.invitation import public_pem
from ebbtrace.federation.roster import SIGNATURE_BYTES, Roster
from ebbtrace.federation.terms import Terms
from ebbtrace.flower import Error, Message
from ebbtrace.model.architecture import Architecture
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_client.school.outgoing import masking
from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper
from ebbtrace_client.school.outgoing.ledger import Ledger
from ebbtrace_client.school.outgoing.trust import Trust
from ebbtrace_client.school.policy import Policy
from ebbtrace_server.network.faults import Faults
from ebbtrace_server.network.rounds import Enrolment, Patience, Rounds
from ebbtrace_server.network.secure_sum import SecureSum
from ebbtrace_server.training.app import server_app
from ebbtrace_server.training.coordinator import Coordinator
from ebbtrace_simulations.federation.grid import LocalGrid
from problems import school_of

NODES = dict(zip("ABCDE", range(11, 16), strict=True))
VICTIM, OTHERS = "C", "ABDE"


def new_key():
    return ec.generate_private_key(ec.SECP384R1())


def lose(reply, request):
    return Message(Error(0), reply_to=request)


class Bench:
    """Five schools with a quorum of four. `on_request` and `on_reply` meddle with `meddled`."""

    def __init__(self, cohort, folder, budget=None, rounds=2):
        log, self.folder = ebbtrace.read_log(cohort.log), folder
        self.curriculum = curriculum_for(log)
        self.terms = Terms.of(self.curriculum, Architecture(), 5, budget, rounds)
        self.coordinator = Coordinator(self.curriculum, self.terms, "0", seed=0)
        self.keys = {name: new_key() for name in NODES}
        self.roster = Roster(keys={n: public_pem(k.public_key()) for n, k in self.keys.items()})
        self.schools, self.ledgers, self.gates = {}, {}, {}
        for index, name in enumerate(NODES):
            Ledger.begin(folder / name)
            self.ledgers[name] = Ledger(folder / name, Policy(allow_no_noise=not budget))
            own = log.select(log.learner % 5 == index)
            self.schools[name] = school_of(own, self.curriculum, self.terms)
            self.start(name).pin(self.roster)
        self.meddled, self.on_request, self.on_reply = VICTIM, {}, {}
        self.faults = Faults()
        self.traffic, self.sent = [], defaultdict(dict)
        self.grid = LocalGrid(self.deliver, NODES.values(), self.traffic.append)

    def start(self, name, insisted=None):
        """Start a school's process anew, and give its trust."""
        key, pins = self.keys[name], self.folder / f"{name}-roster.json"
        trust = Trust(pins, list(NODES), public_pem(key.public_key()), insisted)
        self.gates[name] = Gatekeeper(self.schools[name], key, trust, self.ledgers[name], print)
        return trust

    def hasten(self, monkeypatch):
        """Skip what is slow and has no bearing on the budget: gradients, signatures and waits."""
        for school in self.schools.values():
            school.update = lambda kind, *_, sizes=school.sizes: np.zeros(sizes(kind)[1])
        monkeypatch.setattr(masking, "sign", lambda *_: bytes(SIGNATURE_BYTES))
        monkeypatch.setattr(Roster, "has_signed", lambda *_: True)
        monkeypatch.setattr("time.sleep", lambda _: None)
        monkeypatch.setattr("os.fsync", lambda _: None)

    def deliver(self, request, context):
        name = next(name for name, node in NODES.items() if node == context.node_id)
        stage = request.content.config_records.get(stages.RECORD, {}).get("name")
        if name in self.meddled and stage in self.on_request:
            self.on_request[stage](request.content)
        reply = self.gates[name](request)
        if stage and reply.has_content():
            self.sent[stage][name] = dict(reply.content[stages.RECORD])
        if name in self.meddled and stage in self.on_reply:
            return self.on_reply[stage](reply, request) or reply
        return reply

    def attempt(self):
        self.sent.clear()
        self.sum = SecureSum(self.grid, self.coordinator, self.roster, NODES, 1, self.faults)
        return self.sum.run(self.coordinator.count_release)

    def assert_sum_of(self, total, names):
        given = self.coordinator.plan.kind, self.coordinator.parameters, 1
        expected = sum(self.schools[name].update(*given) for name in names)
        np.testing.assert_allclose(total.vector, expected, rtol=0, atol=3 * masks.RESOLUTION)
        assert total.schools == len(names)

    def ask(self, content, kind="train", name=VICTIM):
        return self.grid.send_and_receive([Message(content, NODES[name], kind)])[0]

    def enrolment(self):
        return Enrolment(self.roster, {NODES[name]: name for name in self.roster.keys})

    def train(self, after_round=tuple):
        rounds = Rounds(self.enrolment, print, Patience(1, 0, 1))
        self.faults = rounds.faults
        self.grid.serve(server_app(self.coordinator, rounds.collect, after_round))
