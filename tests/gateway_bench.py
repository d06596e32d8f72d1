"""A coordinator, gateways and schools in one process, with a hand on every message and report."""

import math

import numpy as np

import ebbtrace
from ebbtrace.federation import collecting, stages
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.invitation import public_pem
from ebbtrace.federation.roster import Roster
from ebbtrace.reports.calls import Call
from ebbtrace.reports.report import make_report
from ebbtrace.reports.signs import bits_for
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_client.gateway import periods
from ebbtrace_client.gateway.aggregator import Aggregator
from ebbtrace_client.gateway.intake import Intake
from ebbtrace_client.gateway.member import GatewayKeeper
from ebbtrace_client.gateway.store import Store
from ebbtrace_client.gateway.tickets import issue_tickets
from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper
from ebbtrace_client.school.outgoing.ledger import Ledger
from ebbtrace_client.school.outgoing.trust import Trust
from ebbtrace_client.school.policy import Policy
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.network import gateways
from ebbtrace_server.network.closing import Closing
from ebbtrace_server.network.gateways import Gateways
from ebbtrace_server.network.rounds import Enrolment, Patience, Rounds
from ebbtrace_server.training.coordinator import Coordinator
from ebbtrace_simulations.federation.grid import LocalGrid
from problems import school_of
from secure_bench import new_key

HOUR = 3600


def no_noise(size):
    """Entropy from which every Gaussian draw is 0, to within rounding."""
    return np.full(size // 8, 2**63, np.uint64).tobytes()


class GatewayBench:
    """Whenever the coordinator waits, the clock moves on and `meanwhile` runs."""

    def __init__(self, cohort, folder, monkeypatch, named=("app",), schools=(), is_noised=False):
        self.folder, log, members = folder, ebbtrace.read_log(cohort.log), [*schools, *named]
        self.federation = federation = FederationFolder(folder / "fed")
        self.invitation = federation.create(
            curriculum_for(log), "localhost:1", members, Budget(), rounds=3, gateways=named
        )
        self.secrets, self.terms = federation.device_secrets(), self.invitation.terms
        self.coordinator = Coordinator(self.invitation.curriculum, self.terms, "0", seed=0)
        self.nodes = {name: 11 + place for place, name in enumerate(members)}
        self.keys = {name: new_key() for name in members}
        self.roster = Roster(keys={n: public_pem(k.public_key()) for n, k in self.keys.items()})
        self.entropy = np.random.default_rng(0).bytes if is_noised else no_noise
        self.tickets, self.members, self.gates, self.ledgers = {}, {}, {}, {}
        self.sent, self.rng, self.now = [], np.random.default_rng(1), 1.8e9
        self.meanwhile, self.on_request, self.on_reply, self.offline = self.report, {}, {}, set()
        monkeypatch.setattr("os.fsync", lambda _: None)
        monkeypatch.setattr("time.time", lambda: self.now)
        monkeypatch.setattr("time.sleep", self._wait)
        if not is_noised:
            monkeypatch.setattr(gateways, "gaussian_noise", lambda size, _: np.zeros(size))
        for place, name in enumerate(members):
            (folder / name).mkdir()
            Ledger.begin(folder / name / "ledger")
            if name in named:
                periods.begin(folder / name)
                self.issue(range(40), name)
            else:
                own = log.select(log.learner % len(schools) == place)
                curriculum = self.invitation.curriculum
                self.members[name] = school_of(own, curriculum, self.terms, self.entropy)
            self.start(name)
        self.grid = LocalGrid(self._deliver, self.nodes.values())
        self.grid.get_node_ids = lambda: [n for k, n in self.nodes.items() if k not in self.offline]
        self.start_coordinator()

    def start(self, name):
        """Start a member's process anew."""
        key, home, keeper = self.keys[name], self.folder / name, Gatekeeper
        trust = Trust(home / "roster", list(self.nodes), public_pem(key.public_key()), None)
        trust.pin(self.roster)
        if name in self.tickets:
            self.members[name] = Aggregator(self.invitation, name, Store(home), self.entropy)
            keeper = GatewayKeeper
        self.ledgers[name] = Ledger(home / "ledger", Policy())
        self.gates[name] = keeper(self.members[name], key, trust, self.ledgers[name], print)

    def start_coordinator(self, least_devices=1):
        enrolment = Enrolment(self.roster, {node: name for name, node in self.nodes.items()})
        self.gateways = Gateways(self.invitation, self.secrets, Closing(HOUR, least_devices), 1)
        self.rounds = Rounds(lambda: enrolment, lambda *_: None, Patience(1, 0, 1), self.gateways)

    def issue(self, learners, name="app"):
        issued = issue_tickets(self.folder / name, map(str, learners))
        self.tickets.setdefault(name, []).extend(issued.values())

    def collect(self):
        return self.rounds.collect(self.grid, self.coordinator)

    def offers(self, name="app"):
        intake = Intake(self.folder / name)
        offers = {ticket: intake.offer(ticket) for ticket in self.tickets[name]}
        return {ticket: offer.call for ticket, offer in offers.items() if offer}

    def report(self, most=None):
        """Let the devices that are wanted send random signs."""
        for name in self.tickets.keys() - self.offline:
            for ticket, call in list(self.offers(name).items())[:most]:
                signs = self.rng.random(self.bits_of(call)) < 0.7
                self.hand_in(ticket, make_report(call, signs, self.sealing_key), name)
                self.sent.append((Call.from_bytes(call), signs))

    def hand_in(self, ticket, report, name="app"):
        Intake(self.folder / name).accept(ticket, report)

    @property
    def sealing_key(self):
        return bytes.fromhex(self.invitation.device_keys.sealing)

    @staticmethod
    def bits_of(call):
        return bits_for(Call.from_bytes(call).size)

    def signs_sum(self, total, sent=None):
        """Give what the reports to the latest call should add to the rotated sum."""
        latest = self.sent[-1][0].attempt
        signs = [signs for call, signs in sent or self.sent if call.attempt == latest]
        weight = self.terms.devices.weight(total.share)
        return weight * (2.0 * np.array(signs) - 1).sum(0) / math.sqrt(len(total.vector))

    def _wait(self, seconds):
        self.now += 30 * seconds
        assert self.now < 1.8e9 + 8 * HOUR, "the round never closed"
        self.meanwhile()

    def _deliver(self, request, context):
        name = next(name for name, node in self.nodes.items() if node == context.node_id)
        records = request.content.config_records
        step = (records.get(collecting.RECORD) or records.get(stages.RECORD, {})).get("name")
        if name == "app" and step in self.on_request:
            self.on_request[step](request.content)
        reply = self.gates[name](request)
        if name == "app" and step in self.on_reply:
            return self.on_reply[step](reply, request) or reply
        return reply
