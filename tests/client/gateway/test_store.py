"""What the store keeps, what it erases, and what it does after a loss."""

import shutil

import pytest

import ebbtrace
from ebbtrace.reports.calls import id_of
from ebbtrace.storage.documents import DamagedError
from ebbtrace_client.gateway import periods
from ebbtrace_client.gateway.store import CallError
from gateway_door import Door, report_to


@pytest.fixture
def door(tmp_path):
    (tmp_path / "app").mkdir()
    return Door(tmp_path / "app")


def is_on_disk(door, content):
    return any(content in path.read_bytes() for path in door.folder.rglob("*") if path.is_file())


def test_a_released_round_leaves_no_share_name_or_ticket_and_never_opens_again(door, tmp_path):
    call, ticket = door.open(), door.ticket("a learner's name")
    report = report_to(call)
    door.intake.accept(ticket, report)
    assert is_on_disk(door, report[-32:])
    (shares,) = door.folder.glob("store/*.shares")
    (tmp_path / "same blocks").hardlink_to(shares)
    door.store.release(id_of(call))
    assert (tmp_path / "same blocks").read_bytes() == bytes(len(report))
    assert not any(is_on_disk(door, each) for each in (report[-32:], ticket.encode(), b"'s name"))
    with pytest.raises(CallError, match="released"):
        door.open(call)
    assert door.spent(ticket) == door.store.largest_total() == 0.25


def test_a_call_opens_again_with_its_reports_but_under_no_other_key(door):
    call, tickets = door.open(), [door.ticket(name) for name in "abc"]
    door.intake.accept(tickets[0], report_to(call))
    ebbtrace.revoke_tickets(door.folder, ["a", "b"])
    door.store.close()
    with pytest.raises(CallError, match="another verification key"):
        door.open(call, key=b"1" * 16)
    assert door.intake.offer(tickets[2]) is None
    door.open(call)
    assert door.turnout == (1, 2, 2, 1)
    assert door.intake.offer(tickets[2]).call == call


def test_lost_shares_begin_the_round_again_and_stay_charged(door):
    call, ticket = door.open(), door.ticket()
    door.intake.accept(ticket, report_to(call))
    next(door.folder.glob("store/*.shares")).unlink()
    door.open(call)
    assert (door.held(call), door.spent(ticket), door.intake.offer(ticket)) == ([], 0.25, None)


@pytest.mark.parametrize("loss", ["restored", "deleted", "garbled", "seal", "key"])
def test_a_lost_or_restored_store_never_charges_too_little(door, tmp_path, loss):
    home, ticket, call = door.folder / "store", door.ticket("a"), door.open()
    shutil.copytree(home, tmp_path / "before")
    door.intake.accept(ticket, report_to(call))
    door.store.close()
    shutil.copytree(home, tmp_path / "closed")
    door.store.release(id_of(call))
    {
        "restored": lambda: shutil.copytree(tmp_path / "before", home, dirs_exist_ok=True),
        "deleted": lambda: shutil.rmtree(home),
        "garbled": lambda: (home / "store.sqlite").write_bytes(b"x" * 5000),
        "seal": (door.folder / "store.seal").unlink,
        "key": (door.folder / "learners.key").unlink,
    }[loss]()
    for action in (lambda: door.ticket("a"), lambda: periods.check(door.folder)):
        with pytest.raises(DamagedError, match="gateway recover"):
            action()

    periods.recover(door.folder, 1)
    assert not list(home.glob("*.shares"))
    assert [door.spent(door.ticket(name)) for name in ("a", "never seen")] == [1, 1]
    with pytest.raises(CallError, match="counts as spent"):
        door.open()
    periods.renew(door.folder, force=True)
    assert door.intake.accept(door.ticket("a"), report_to(door.open(door.call(run="next"))))
    shutil.copytree(tmp_path / "closed", home, dirs_exist_ok=True)
    with pytest.raises(DamagedError, match="older copy"):
        door.open()


def test_after_a_recovery_a_copy_with_a_higher_serial_is_still_refused(door, tmp_path):
    home = door.folder / "store"
    for name in ("old", "newer"):
        shutil.copytree(home, tmp_path / name)
        for _ in range(4):
            door.ticket()
    shutil.copytree(tmp_path / "old", home, dirs_exist_ok=True)
    periods.recover(door.folder, 1)
    shutil.copytree(tmp_path / "newer", home, dirs_exist_ok=True)
    with pytest.raises(DamagedError, match="older copy"):
        door.open()


def test_no_run_spans_two_periods(door):
    ticket, call = door.ticket(), door.open()
    door.intake.accept(ticket, report_to(call))
    with pytest.raises(ebbtrace.InputError, match="has not ended"):
        periods.renew(door.folder, force=False)
    assert door.spent(ticket) == 0.25
    periods.renew(door.folder, force=True)
    assert (door.spent(ticket), periods.current(door.folder)) == (0, 2)
    with pytest.raises(CallError, match="earlier period"):
        door.open()


@pytest.mark.parametrize("names", [[" "], [7], ["a" * 201], ["a\nb"], ["\ud800"], ["b", "b "]])
def test_a_bad_name_leaves_every_ticket_as_it_was(door, names):
    ticket = door.ticket("a")
    with pytest.raises(ebbtrace.InputError, match="name"):
        ebbtrace.issue_tickets(door.folder, ["a", *names])
    assert door.spent(ticket) == 0
    assert door.store.summary()["tickets"] == 1
