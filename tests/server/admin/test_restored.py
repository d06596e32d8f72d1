"""`server run` after `run.json` was restored or lost, with the schools in the same process."""

import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from ebbtrace.errors import InputError, RunError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.invitation import Request
from ebbtrace.federation.messages import ENDING, Refusal, Release, write_ending
from ebbtrace.federation.rounds.kind import Group
from ebbtrace.federation.stages import RECORD, Stage
from ebbtrace.model.file import load_model
from ebbtrace_client.school.outgoing.ledger import NEW_PERIOD, Ledger
from ebbtrace_client.school.policy import Policy
from ebbtrace_server.admin import service
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.admin.status import status
from ebbtrace_server.network.closing import Closing
from ebbtrace_server.network.rounds import Patience
from ebbtrace_server.training.coordinator import Coordinator
from secure_bench import NODES, VICTIM, Bench

ROUNDS, VERDICT, ALL = 3, 5, 6


class KilledError(BaseException):
    pass


class Federation(Bench):
    """The real service and folder, around the bench's schools."""

    def __init__(self, cohort, folder, monkeypatch, rounds=ROUNDS):
        self.labels, self.absent, self.backups, self.stop_after = {}, "", {}, None
        super().__init__(cohort, folder, Budget(), rounds)
        self.fed = FederationFolder(folder / "fed")
        self.fed.create(self.curriculum, "127.0.0.1:1", list(NODES), Budget(), rounds=rounds)
        self.fed.enrol([Request(school=n, public_key=key) for n, key in self.roster.keys.items()])
        self.grid.admit = lambda _: {k.encode(): NODES[n] for n, k in self.roster.keys.items()}
        self.grid.get_node_ids = lambda: [NODES[name] for name in NODES if name not in self.absent]
        self.grid.app = SimpleNamespace(close=tuple)
        after_round = service.Service._after_round

        def watched(running):
            after_round(running)
            done = running._coordinator.progress.rounds_done
            self.backups.setdefault(done, self.fed.run_file.read_bytes())
            if done == self.stop_after:
                raise KilledError

        monkeypatch.setattr(service.Service, "_after_round", watched)
        monkeypatch.setattr(service, "SuperLink", lambda: self.grid)
        monkeypatch.setattr(service, "listening", lambda *_: nullcontext())
        self.hasten(monkeypatch)

    def start(self, name, insisted=None):
        def on_ending(plan, model, judged):
            if model:
                self.labels[name] = model.privacy.epsilon

        trust = super().start(name, insisted)
        self.gates[name]._on_ending = on_ending
        return trust

    def run(self, until=None, new=False, absent=""):
        self.stop_after, self.absent = until, absent
        with pytest.raises(KilledError) if until else nullcontext():
            service.run(self.fed, None, new, False, 0, Patience(0, 0, 1), Closing(1, 1))

    def restore(self, rounds_done):
        self.fed.run_file.write_bytes(self.backups[rounds_done])

    def renew(self):
        for ledger in self.ledgers.values():
            ledger.record(NEW_PERIOD)

    def spent(self, names=NODES):
        return max(self.ledgers[name].entries[-1].epsilon for name in names)

    def assert_whole(self, ledgers=NODES):
        """Check that the run has its verdict, and one label everywhere that covers the ledgers."""
        facts, shared = status(self.fed), load_model(self.fed.model_file)
        assert (facts["state"], facts["rounds_done"]) == ("finished", self.terms.all_rounds)
        assert shared.verdict is not None
        kept = load_model(self.fed.path / "runs" / f"{facts['run']}.ebb")
        self.run()
        labels = [facts["epsilon_spent"], shared.privacy.epsilon, kept.privacy.epsilon]
        labels += [self.labels[name] for name in NODES]
        assert labels == pytest.approx(labels[:1] * len(labels))
        assert self.spent(ledgers) - 1e-6 <= labels[0] <= 4


@pytest.fixture
def fed(cohort, tmp_path, monkeypatch):
    return Federation(cohort, tmp_path, monkeypatch)


@pytest.fixture
def longer(cohort, tmp_path, monkeypatch):
    """Its verdict is in round 8, of 11."""
    return Federation(cohort, tmp_path, monkeypatch, rounds=8)


def test_a_backup_resumes_with_what_is_left_though_each_school_missed_a_round(longer):
    fed = longer
    fed.run(until=1)
    for done, absent in enumerate("ABCDE", 2):
        fed.run(until=done, absent=absent)
    fed.restore(1)
    assert status(fed.fed)["epsilon_spent"] >= fed.spent()
    fed.run(absent="A")
    fed.assert_whole()


def test_a_backup_from_before_the_verdict_is_restored_after_the_kept_back_have_joined(longer):
    fed = longer
    fed.run(until=9)
    fed.restore(7)
    fed.run()
    fed.assert_whole()
    assert fed.spent() == pytest.approx(fed.labels[VICTIM])


def test_a_deleted_checkpoint_begins_again_with_what_is_left(fed):
    fed.run(until=1)
    fed.fed.run_file.unlink()
    fed.run()
    fed.assert_whole()


@pytest.mark.parametrize("is_deleted", [False, True])
def test_with_too_little_left_the_run_is_refused_until_a_new_term(fed, is_deleted):
    fed.run(until=ALL)
    spent = fed.spent()
    fed.fed.run_file.unlink() if is_deleted else fed.restore(2)
    (fed.fed.path / "spent.json").unlink()
    for new in (False, True):
        with pytest.raises(RunError, match=r"ledgers show \d+% of it spent"):
            fed.run(new=new)
        assert status(fed.fed)["state"] == "failed"
        assert status(fed.fed)["epsilon_spent"] == pytest.approx(spent)
    assert (fed.fed.model_file.exists(), fed.labels, fed.spent()) == (False, {}, spent)
    fed.renew()
    fed.run(until=1, new=True)
    assert 0 < status(fed.fed)["epsilon_spent"] == pytest.approx(fed.spent())


@pytest.mark.parametrize("fault", ["lies", "was recovered", "has another lot"])
def test_one_school_cannot_starve_or_mislabel_the_run(fed, fault):
    fed.run(until=VERDICT - 1)
    ledger = fed.ledgers[VICTIM]
    if fault == "lies":
        lie = {"trained": [Release(round=1, share=0.9)], "has_model": True, "has_later_model": True}
        ledger.account = lambda *given: Ledger.account(ledger, *given).model_copy(update=lie)
    elif fault == "was recovered":
        Ledger.recover(fed.folder / VICTIM, Policy(), None)
        fed.ledgers[VICTIM] = Ledger(fed.folder / VICTIM, Policy())
    else:
        fed.schools[VICTIM].lot = "another"
    fed.start(VICTIM)
    fed.run()
    fed.assert_whole("ABDE" if fault == "was recovered" else NODES)
    assert fed.spent("A") == pytest.approx(fed.labels["A"])


def test_a_school_with_another_lot_is_made_room_for_if_the_quorum_needs_it(fed):
    fed.fed.revoke("E")
    fed.run(until=VERDICT - 1)
    fed.schools[VICTIM].lot = "another"
    fed.run()
    judged = [e.noise_multiplier for e in fed.ledgers["A"].entries if e.group is Group.KEPT_BACK]
    assert judged == [pytest.approx(fed.terms.noise_multiplier(0.05))]
    assert fed.spent("A") < fed.spent(VICTIM) <= fed.labels["A"] + 1e-6


def test_a_school_whose_policy_allows_more_stays_within_the_label(fed, caplog):
    fed.ledgers[VICTIM] = Ledger(fed.folder / VICTIM, Policy(budget=Budget(epsilon=8)))
    fed.start(VICTIM)
    fed.run(until=VERDICT)
    fed.schools[VICTIM].lot = "another"
    fed.run()
    fed.assert_whole()
    # It has budget, so a new period would mend nothing.
    assert "renew" not in caplog.text
    assert "sits out until the count is level" in caplog.text
    assert not fed.gates[VICTIM].lacks_budget


def test_a_run_cut_short_and_older_backups_leave_the_shared_model_alone(fed, monkeypatch):
    fed.run()
    first, whole_folder = fed.fed.model_file.read_bytes(), fed.folder / "backup"
    shutil.copytree(fed.fed.path, whole_folder)
    fed.restore(2)
    assert status(fed.fed)["state"] == "out of date"
    with pytest.raises(InputError, match="older than the model of run"):
        fed.run()
    next((fed.fed.path / "runs").iterdir()).unlink()
    with pytest.raises(RunError, match="already have this run's finished model"):
        fed.run()
    shutil.copytree(whole_folder, fed.fed.path, dirs_exist_ok=True)

    fed.renew()
    fed.labels.clear()
    fed.run(until=2, new=True)
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "affords", lambda *_: False)
        with pytest.raises(RunError, match="ran out after round 2 of 6 at too many schools"):
            fed.run()
    checkpoint = fed.fed.run_file.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Coordinator, "has_budget", False)
        with pytest.raises(RunError, match="the unfinished one is"):
            fed.run()
    assert (fed.fed.model_file.read_bytes(), fed.labels) == (first, {})
    fed.fed.run_file.write_bytes(checkpoint)
    fed.run(new=True)
    fed.assert_whole()

    fed.labels.clear()
    shutil.copy(whole_folder / "run.json", fed.fed.run_file)
    with pytest.raises(InputError, match="older than the model of run"):
        fed.run()
    shutil.rmtree(fed.fed.path)
    shutil.copytree(whole_folder, fed.fed.path)
    with pytest.raises(RunError, match="the model of a later run"):
        fed.run()
    old = fed.coordinator.plan.model_copy(update={"run": status(fed.fed)["run"]})
    assert fed.ask(write_ending(old, fed.coordinator.model), ENDING).error.code == Refusal.OVERTAKEN
    assert not fed.labels


def test_the_status_names_a_school_with_bad_shares(fed):
    def spoil(reply, _):
        reply.content[RECORD]["sealed"] = reply.content[RECORD]["sealed"][::-1]

    fed.on_reply[Stage.SHARES] = spoil
    fed.run(until=2)
    facts = status(fed.fed)
    assert list(facts["faults"]) == [VICTIM]
    assert facts["epsilon_spent"] == pytest.approx(fed.spent())
    assert fed.spent(VICTIM) == 0
