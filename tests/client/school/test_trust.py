import pytest

from ebbtrace.errors import InputError
from ebbtrace.federation.messages import RefusedError
from ebbtrace.federation.roster import Roster
from ebbtrace_client.school.outgoing.trust import Trust

FIRST = Roster(keys={"A": "a", "B": "b", "C": "c", "D": "d"})
REKEYED = Roster(keys=FIRST.keys | {"D": "another"})
WITHOUT_A = Roster(keys={"B": "b", "C": "c", "D": "d"})


@pytest.fixture
def trust(tmp_path):
    return lambda insisted=None, members="ABCD": Trust(tmp_path / "pins", members, "b", insisted)


def test_a_change_needs_the_fingerprint_that_the_refusal_names(trust):
    assert trust().seat_in(FIRST) == 1
    with pytest.raises(RefusedError, match=f"new key for D.*--roster {REKEYED.fingerprint}"):
        trust().seat_in(REKEYED)
    trust(REKEYED.fingerprint.upper().replace("-", " ")).seat_in(REKEYED)
    trust().seat_in(REKEYED)
    with pytest.raises(RefusedError, match="new key for D"):
        trust().seat_in(FIRST)


@pytest.mark.parametrize("insisted", [None, FIRST.fingerprint])
def test_shutting_a_school_out_needs_no_consent(trust, insisted):
    trust(insisted).seat_in(FIRST)
    assert trust(insisted).seat_in(WITHOUT_A) == 0
    assert trust(insisted).seat_in(FIRST) == 1


def test_insisting_overrules_what_was_pinned(trust):
    trust().seat_in(REKEYED)
    with pytest.raises(RefusedError, match=f"is not {FIRST.fingerprint}"):
        trust(FIRST.fingerprint).seat_in(REKEYED)


def test_a_new_invitation_lets_in_its_new_member_and_no_other_change(trust):
    trust().seat_in(FIRST)
    grown = Roster(keys=FIRST.keys | {"E": "e"})
    with pytest.raises(RefusedError, match="new key for E"):
        trust(FIRST.fingerprint, "ABCDE").seat_in(grown)
    with pytest.raises(RefusedError, match="new key for D"):
        trust(members="ABCDE").seat_in(Roster(keys=REKEYED.keys | {"E": "e"}))
    assert trust(members="ABCDE").seat_in(grown) == 1


@pytest.mark.parametrize("keys", [{"B": "not ours"}, {"A": "c"}, {"Z": "z"}])
def test_consent_does_not_make_an_unsound_roster_sound(trust, keys):
    unsound = Roster(keys=FIRST.keys | keys)
    with pytest.raises(RefusedError):
        trust(unsound.fingerprint).seat_in(unsound)


def test_damaged_pins_and_mistyped_fingerprints_are_named(trust, tmp_path):
    with pytest.raises(InputError, match="eight groups"):
        trust("1234")
    (tmp_path / "pins").write_text("{")
    with pytest.raises(InputError, match="--roster"):
        trust()
    assert trust(FIRST.fingerprint).seat_in(FIRST) == 1
