"""Creating, joining and enrolling."""

import json
import stat
from pathlib import Path

import pytest

from ebbtrace.federation import certificates

CREATE = "server create fed --curriculum c.csv --address localhost:8443"
SCHOOLS = " ".join(f"--school {name}" for name in "ABCDE")


@pytest.fixture
def shell(run):
    Path("c.csv").write_text("concept\nx\ny\n")
    return lambda line, status=0: run(*line.split(), status=status)


def test_secrets_are_private_and_stay_where_they_were_made(shell):
    made = shell(f"{CREATE} {SCHOOLS} --json")
    joined = shell("school join a fed/invitation.json --name A --json")
    assert joined["invitation_fingerprint"] == made["invitation_fingerprint"]
    assert (made["quorum"], made["privacy"]) == (4, {"epsilon": 4, "delta": 1e-6})
    assert Path(joined["send_back"]) == Path("a/A-request.json")
    assert shell("server enrol fed a/A-request.json --json") == {"A": joined["key_fingerprint"]}
    secrets = [path for path in Path().glob("*/*") if b"PRIVATE KEY" in path.read_bytes()]
    assert sorted(map(str, secrets)) == ["a/key.pem", "fed/key.pem"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets} == {0o600}
    members = shell("server status fed --json")["members"]
    assert (members["A"], members["B"]) == ("enrolled", "not enrolled")


@pytest.mark.parametrize(
    ("terms", "consent"),
    [
        ("--epsilon 8", "--epsilon 8"),
        ("--delta 0.001", "--delta 0.001"),
        ("--no-noise", "--allow-no-noise"),
        ("--colluders 0", "--least-colluders 0"),
        ("--school F --school G --quorum 5", "--least-quorum 5"),
    ],
)
def test_only_the_school_can_relax_its_policy(shell, terms, consent):
    shell(f"{CREATE} {SCHOOLS} {terms}")
    assert consent in shell("school join a fed/invitation.json --name A", status=2).err
    assert not Path("a").exists()
    shell(f"school join a fed/invitation.json --name A {consent}")


def test_new_terms_keep_keys_ledgers_and_enrolments(shell):
    shell(f"{CREATE} {SCHOOLS}")
    shell("school join a fed/invitation.json --name A")
    shell("server enrol fed a/request.json")
    shell("school renew a")
    keys = {path: path.read_bytes() for path in Path().glob("*/key.pem")}
    shell(f"{CREATE} {SCHOOLS} --rounds 9 --force")
    assert shell("school join a fed/invitation.json --name A --force --json")["rounds"] == 9
    assert {path: path.read_bytes() for path in keys} == keys
    assert shell("school ledger a --json")["period"] == 2
    assert shell("server status fed --json")["members"]["A"] == "enrolled"


def test_an_operators_own_certificate_is_checked(shell):
    for host in ("localhost", "elsewhere"):
        certificate, key = certificates.issue(host)
        Path(f"{host}.pem").write_bytes(certificate.encode() + key)

    def own(name):
        return f"{CREATE} {SCHOOLS} --certificate {name} --key {name} --authority {name}"

    assert "must be for localhost" in shell(own("elsewhere.pem"), status=2).err
    shell(own("localhost.pem"))
    assert "PRIVATE" not in Path("fed/invitation.json").read_text()
    assert not Path("fed/key.pem").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{CREATE} {SCHOOLS}", "--force"),
        (f"{CREATE} --school A --school B --force", "3 or more"),
        (f"{CREATE} --force " + " ".join(f"--school S{n}" for n in range(301)), "up to 300"),
        (f"{CREATE} {SCHOOLS} --quorum 3 --force", "quorum of 4 or more"),
        (f"{CREATE} {SCHOOLS} --epsilon 0 --force", "epsilon"),
        (f"{CREATE} {SCHOOLS} --address https://host --force", "HOST:PORT"),
        ("school join b fed/invitation.json --name Z", "one of: A, B"),
        ("school join a fed/invitation.json --name A", "--force"),
        ("school join b c.csv --name B", "not an ebbtrace invitation"),
        ("school join b newer.json --name B", "Upgrade"),
        (f"{CREATE} {SCHOOLS} --force".replace(" fed ", " a "), "holds other files"),
        ("school join fed fed/invitation.json --name B --force", "holds other files"),
        ("school ledger fed", "school join"),
        ("server enrol fed fed/invitation.json", "not a valid request"),
        ("server revoke fed B", "not enrolled"),
        ("server status a", "holds no federation"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(shell, line, message):
    shell(f"{CREATE} {SCHOOLS}")
    shell("school join a fed/invitation.json --name A")
    Path("newer.json").write_text(json.dumps({"version": 99}))
    before = {path: path.read_bytes() for path in Path().glob("*/*")}
    assert message in shell(line, status=2).err
    assert {path: path.read_bytes() for path in Path().glob("*/*")} == before
