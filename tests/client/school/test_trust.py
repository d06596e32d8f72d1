import io
import sys

import pytest

from ebbtrace.errors import InputError
from ebbtrace.federation.messages import RefusedError
from ebbtrace.federation.roster import Roster
from ebbtrace_client.school.consent import require_consent
from ebbtrace_client.school.outgoing.trust import Proposal, Trust

FIRST = Roster(keys={"A": "a", "B": "b", "C": "c", "D": "d"})
REKEYED = Roster(keys=FIRST.keys | {"D": "another"})
WITHOUT_A = Roster(keys={"B": "b", "C": "c", "D": "d"})


@pytest.fixture
def trust(tmp_path):
    return lambda insisted=None, members="ABCD": Trust(tmp_path / "pins", members, "b", insisted)


def test_the_first_roster_is_neither_used_nor_pinned_until_it_is_agreed(trust, tmp_path):
    first = trust()
    with pytest.raises(RefusedError, match=f"{FIRST.fingerprint}, is the first"):
        first.seat_in(FIRST)
    assert not (tmp_path / "pins").exists()
    first.pin(first.proposal.roster)
    assert first.seat_in(FIRST) == trust().seat_in(FIRST) == 1


def test_a_change_needs_the_fingerprint_that_the_refusal_names(trust):
    assert trust(FIRST.fingerprint).seat_in(FIRST) == 1
    with pytest.raises(RefusedError, match=f"{REKEYED.fingerprint}, has a new key for D"):
        trust().seat_in(REKEYED)
    trust(REKEYED.fingerprint.upper().replace("-", " ")).seat_in(REKEYED)
    trust().seat_in(REKEYED)
    with pytest.raises(RefusedError, match="new key for D"):
        trust().seat_in(FIRST)


@pytest.mark.parametrize("insisted", [None, FIRST.fingerprint])
def test_shutting_a_school_out_needs_no_consent(trust, insisted):
    trust().pin(FIRST)
    assert trust(insisted).seat_in(WITHOUT_A) == 0
    assert trust(insisted).seat_in(FIRST) == 1


def test_insisting_overrules_what_was_pinned(trust):
    trust().pin(REKEYED)
    with pytest.raises(RefusedError, match=f"is not {FIRST.fingerprint}"):
        trust(FIRST.fingerprint).seat_in(REKEYED)


def test_a_member_whom_a_new_invitation_adds_needs_consent(trust):
    trust().pin(FIRST)
    grown = Roster(keys=FIRST.keys | {"E": "e"})
    with pytest.raises(RefusedError, match=f"is not {FIRST.fingerprint}"):
        trust(FIRST.fingerprint, "ABCDE").seat_in(grown)
    with pytest.raises(RefusedError, match="new key for E"):
        trust(members="ABCDE").seat_in(grown)
    assert trust(members="ABCDE").seat_in(FIRST) == 1
    assert trust(grown.fingerprint, "ABCDE").seat_in(grown) == 1


@pytest.mark.parametrize(
    ("is_terminal", "typed"), [(True, "\n"), (True, "no\n"), (True, ""), (False, "y\n")]
)
def test_only_a_yes_at_a_terminal_is_consent(monkeypatch, is_terminal, typed):
    for name in ("stdin", "stderr"):
        monkeypatch.setattr(sys, name, stream := io.StringIO(typed))
        stream.isatty = lambda: is_terminal
    with pytest.raises(InputError) as stop:
        require_consent(["school", "run", "our school", "log"], Proposal(FIRST, FIRST.names, []))
    command = f"ebbtrace school run 'our school' log --roster {FIRST.fingerprint}"
    assert str(stop.value).splitlines()[-1] == command


@pytest.mark.parametrize("keys", [{"B": "not ours"}, {"A": "c"}, {"Z": "z"}])
def test_consent_does_not_make_an_unsound_roster_sound(trust, keys):
    unsound = Roster(keys=FIRST.keys | keys)
    for school in (trust(unsound.fingerprint), trust()):
        with pytest.raises(RefusedError):
            school.seat_in(unsound)
        assert school.proposal is None


def test_damaged_pins_and_mistyped_fingerprints_are_named(trust, tmp_path):
    with pytest.raises(InputError, match="eight groups"):
        trust("1234")
    (tmp_path / "pins").write_text("{")
    with pytest.raises(InputError, match="--roster"):
        trust()
    assert trust(FIRST.fingerprint).seat_in(FIRST) == 1
