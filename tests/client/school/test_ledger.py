import contextlib
import hmac
import json
import re
from itertools import product
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

import ebbtrace
from ebbtrace import InputError
from ebbtrace.federation.accounting import Budget, epsilon_spent, noise_multiplier
from ebbtrace.federation.invitation import private_pem
from ebbtrace.federation.rounds.kind import Group
from ebbtrace.storage.documents import Document
from ebbtrace_client.school.folder import SchoolFolder
from ebbtrace_client.school.outgoing.ledger import NEW_PERIOD, Charge, Ledger
from ebbtrace_client.school.policy import Policy
from log_files import frame
from stored_samples import unpack

THIRD = noise_multiplier(Budget()) * 3**0.5


@pytest.fixture
def path(tmp_path):
    Ledger.begin(tmp_path / "ledger.jsonl")
    return tmp_path / "ledger.jsonl"


def spend(path, updates):
    for _ in range(updates):
        Ledger(path, Policy()).record("masked update", 100, charge=Charge(THIRD))


def spend_all(path):
    """Each update comes from a new process, as after a crash."""
    count = 0
    while (ledger := Ledger(path, Policy())).affords(Charge(THIRD)):
        ledger.record("masked update", 100, charge=Charge(THIRD))
        count += 1
    return count


def test_the_budget_holds_across_restarts_until_it_is_renewed(path):
    assert (spend_all(path), spend_all(path)) == (3, 0)
    Ledger(path, Policy()).record(NEW_PERIOD)
    assert spend_all(path) == 3
    totals = Ledger(path, Policy()).totals()
    assert totals["period"] == 2
    assert totals["epsilon_this_period"] == pytest.approx(4, abs=1e-4)
    assert 5.5 < totals["epsilon_all_periods"] < 8


@given(st.lists(st.tuples(st.sampled_from([*Group, None]), st.sampled_from(["a", "b", ""]))))
def test_no_learner_passes_the_budget_whatever_their_groups(tmp_path_factory, asked):
    Ledger.begin(path := tmp_path_factory.mktemp("school") / "ledger.jsonl")
    ledger, paid = Ledger(path, Policy()), []
    for group, lot in asked[:12]:
        if ledger.affords(charge := Charge(THIRD, group, lot)):
            ledger.record("masked update", charge=charge)
            paid.append(charge)
    # Each lot puts a learner in a group of its own choosing, and so does each update without one.
    most = max(
        sum(not each.lot or each.group in (None, groups[each.lot == "b"]) for each in paid)
        for groups in product(Group, Group)
    )
    assert most <= 3
    assert ledger.totals()["epsilon_this_period"] >= epsilon_spent([THIRD] * most, 1e-6) - 1e-9


def test_each_group_has_a_whole_budget_until_the_lot_changes(path):
    ledger = Ledger(path, Policy())
    for group in (*Group, *Group):
        ledger.record("masked update", charge=Charge(THIRD, group, "a"))
    ledger = Ledger(path, Policy())
    assert ledger.totals()["epsilon_this_period"] == pytest.approx(epsilon_spent([THIRD] * 2, 1e-6))
    assert ledger.affords(Charge(THIRD, None, "a"))
    assert not any(ledger.affords(Charge(100, group, "b")) for group in (*Group, None))


def test_the_lot_outlives_the_key_and_is_the_one_that_the_key_drew(run, cohort):
    unpack("finished")
    folder, log = SchoolFolder(Path("north")), ebbtrace.read_log(cohort.log)
    old, new = (private_pem(ec.generate_private_key(ec.SECP384R1())) for _ in range(2))
    Path("north/key.pem").write_bytes(old)
    (lot := folder.lot()).hold(lot.draw(log), folder.lot_file, is_in_use=False)
    drawn = [hmac.digest(old, learner.encode(), "sha256")[0] < 51 for learner in log.learners]
    assert lot.draw(log).kept_back.tolist() == [drawn[learner] for learner in log.learner]
    Path("north/key.pem").write_bytes(new)
    assert (folder.lot().secret, folder.lot().name) == (lot.secret, lot.name)
    folder.lot_file.write_text("{")
    assert folder.lot().name != lot.name


def test_no_id_gives_way_to_another_while_the_ledger_relies_on_the_lot(run, path):
    unpack("finished")
    Path("north/key.pem").write_bytes(private_pem(ec.generate_private_key(ec.SECP384R1())))
    folder, ledger = SchoolFolder(Path("north")), Ledger(path, Policy())

    def start(learners):
        lot, log = folder.lot(), ebbtrace.read_log(frame(learner=list(learners)))
        lot.hold(lot.draw(log), folder.lot_file, ledger.relies_on(lot.name))

    start("xy")
    start("ab")
    ledger.record("masked update", charge=Charge(THIRD, Group.TRAINED, folder.lot().name))
    start("abc")
    start("a")
    with pytest.raises(InputError, match="2 of the learners' ids have gone and 1 are new"):
        start("ad")
    ledger.record(NEW_PERIOD)
    start("ad")


def test_an_update_without_noise_needs_the_policy_and_ends_the_bound(path):
    assert not Ledger(path, Policy()).affords(Charge(0))
    ledger = Ledger(path, Policy(allow_no_noise=True))
    assert ledger.affords(Charge(0))
    ledger.record("masked update", charge=Charge(0))
    assert ledger.totals()["epsilon_this_period"] is None
    assert not ledger.affords(Charge(THIRD))


@pytest.mark.parametrize(("cut", "left"), [(1, 0), (30, 1)])
def test_a_line_torn_before_it_was_sealed_counts_if_it_is_whole(path, cut, left):
    spend(path, 2)
    seal = path.with_suffix(".seal").read_bytes()
    spend(path, 1)
    path.with_suffix(".seal").write_bytes(seal)
    path.write_bytes(path.read_bytes()[:-cut])
    assert spend_all(path) == left
    Ledger(path, Policy()).record("receipt")
    assert len(Ledger(path, Policy()).entries) == 5


@pytest.mark.parametrize("cut", [1, 30])
def test_a_sealed_line_that_is_torn_is_mended(path, cut):
    spend_all(path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-cut])
    assert spend_all(path) == 0
    Ledger(path, Policy()).record("receipt")
    assert path.read_bytes().startswith(whole)


def test_crash_after_crash_leaves_the_ledger_whole(path, monkeypatch):
    def crash_unless_catching_up(seal, *arguments):
        if seal.size > size:
            raise KeyboardInterrupt
        write(seal, *arguments)

    write = Document.write
    monkeypatch.setattr(Document, "write", crash_unless_catching_up)
    for _ in range(3):
        size = path.stat().st_size
        with pytest.raises(KeyboardInterrupt):
            spend(path, 1)
    assert not Ledger(path, Policy()).affords(Charge(THIRD))


def test_a_renewal_typed_in_by_hand_renews_nothing(path):
    spend_all(path)
    path.write_bytes(path.read_bytes() + path.read_bytes().splitlines(keepends=True)[0])
    assert spend_all(path) == 0


@given(data=st.data())
def test_no_cut_or_edit_gives_budget_back(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("school") / "ledger.jsonl"
    Ledger.begin(path)
    spend_all(path)
    whole = path.read_bytes()
    start = data.draw(st.integers(0, len(whole)))
    end = data.draw(st.one_of(st.just(len(whole)), st.integers(start, len(whole))))
    path.write_bytes(whole[:start] + data.draw(st.sampled_from([b"", b"9", b"\n"])) + whole[end:])
    with contextlib.suppress(InputError):
        assert not Ledger(path, Policy()).affords(Charge(THIRD))


def lines(change):
    def damage(path):
        path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))

    return damage


DAMAGE = {
    "missing": Path.unlink,
    "empty": lines(lambda _: []),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:700]),
    "cut at a line's end": lines(lambda all_: all_[:-1]),
    "an update taken out": lines(lambda all_: all_[:4] + all_[5:]),
    "more noise claimed": lambda path: path.write_bytes(
        re.sub(rb'(multiplier":)(\d)', rb"\g<1>1\2", path.read_bytes())
    ),
}


@pytest.mark.parametrize("is_sealed", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_ledger_stops_the_school_until_it_is_counted_as_spent(run, damage, is_sealed):
    unpack("finished")
    Path("north/key.pem").write_bytes(private_pem(ec.generate_private_key(ec.SECP384R1())))
    Path("log.csv").write_text("learner,concept,correct\nann,concept 1,1\n")
    if is_sealed:
        SchoolFolder(Path("north")).ledger().record("sign-in")
    DAMAGE[damage](Path("north/ledger.jsonl"))
    for command in (["ledger"], ["renew"], ["run", "log.csv", "--wait", 0]):
        stop = run("school", command[0], "north", *command[1:], status=2)
        assert "ebbtrace school recover north" in stop.err

    found = run("school", "recover", "north", "--json")
    assert found["epsilon_this_period"] == pytest.approx(4, abs=1e-4)
    assert found["epsilon_all_periods"] is None
    assert damage == "missing" or Path(found["damaged_ledger"]).exists()
    assert not SchoolFolder(Path("north")).ledger().affords(Charge(100))
    assert "nothing to recover" in run("school", "recover", "north", status=2).err
    assert run("school", "renew", "north", "--json")["epsilon_this_period"] == 0


def test_a_cut_ledger_of_format_1_is_noticed_before_its_run_is_judged(run):
    unpack("finished")
    outcome = Path("north/outcome.json")
    outcome.write_text(json.dumps(json.loads(outcome.read_text()) | {"comparison": None}))
    run("school", "ledger", "north")
    DAMAGE["cut"](Path("north/ledger.jsonl"))
    assert "lacks the end of run" in run("school", "ledger", "north", status=2).err
    outcome.write_text("")
    assert "Delete it" in run("school", "recover", "north", status=2).err


def test_a_ledger_without_its_seal_is_not_trusted(path):
    path.with_suffix(".seal").unlink()
    with pytest.raises(InputError, match="seal is missing"):
        Ledger(path, Policy())
