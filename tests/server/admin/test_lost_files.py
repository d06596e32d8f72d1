"""Each file of a folder is lost in turn, and the advice of each command is followed to the word."""

import json
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography import x509

from ebbtrace.cli import main as cli
from ebbtrace.federation import certificates
from ebbtrace.federation.invitation import public_pem
from ebbtrace.flower.superlink import SuperLink
from ebbtrace.flower.supernode import SuperNode
from ebbtrace_client.school import node
from ebbtrace_client.school.folder import SchoolFolder
from ebbtrace_server.admin import service
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.network.front_door import listening
from stored_samples import FORMAT_2, SCHOOLS, revive

STATUS, RUN, NEW = "server status fed", "server run fed", "server run fed --new"
ENROL, REVOKE = "server enrol fed north/request.json", "server revoke fed east"
CHECK, TAKE_PART = "school check north north.csv", "school run north north.csv"
JOIN = "school join north fed/invitation.json --name north --force"
LEDGER = "school ledger north", "school renew north", "school recover north"
MEETINGS = {
    "fed/key.pem": (RUN, NEW, STATUS),
    "fed/certificate.pem": (RUN, NEW, STATUS),
    "fed/federation.json": (RUN, NEW, STATUS, ENROL, REVOKE),
    "fed/invitation.json": (RUN, NEW, STATUS, ENROL, "server recover fed"),
    "fed/shared.ebb": (NEW, STATUS, "server recover fed", "inspect fed/shared.ebb"),
    "north/key.pem": (TAKE_PART, CHECK),
    "north/request.json": (TAKE_PART, CHECK),
    "north/invitation.json": (TAKE_PART, CHECK),
    "north/policy.json": (TAKE_PART, CHECK, JOIN, *LEDGER),
    "north/shared.ebb": (
        "inspect north/shared.ebb",
        "export north/shared.ebb --out bundle",
        "tune north/shared.ebb north.csv --out ours.ebb",
    ),
}
LOSSES = {
    "deleted": Path.unlink,
    "cut": lambda path: path.write_bytes(path.read_bytes()[:100]),
}
STEP = re.compile(
    r"`ebbtrace (?P<command>[^`]+)`|delete (?P<deleted>\S+) and"
    r"|Copy (?P<copy>\S+) to (?P<over>\S+)\.(?:\s|$)"
    r"|ask one (?:of them )?for its (?P<asked>\S+), and put it at (?P<place>\S+)\.(?:\s|$)"
)
PLACEHOLDERS = {
    "FOLDER": "fed",
    "INVITATION": "fed/invitation.json",
    "REQUESTS": " ".join(f"{name}/request.json" for name in SCHOOLS),
    "north-request.json": "north/north-request.json",
    "--certificate CERTIFICATE --key KEY": "--certificate spare.pem --key spare.pem",
}


@pytest.fixture(scope="module")
def superlink():
    return SuperLink()


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Where the first test leaves its federation and its port, for the others to copy."""
    return SimpleNamespace(path=tmp_path_factory.mktemp("first"), port=None)


@pytest.fixture
def say(district, capsys, monkeypatch, superlink, first):
    """Run a command on a finished federation. A run ends, with status 0, as it would connect."""
    if first.port is None:
        revive("finished", district, FORMAT_2)
        district.run(*JOIN.split(), "--delta", 2e-6)
        shutil.copytree(".", first.path, dirs_exist_ok=True)
        first.port = district.port
    shutil.copytree(first.path, ".", dirs_exist_ok=True)
    district.port = first.port

    def stop(*_):
        raise SystemExit(0)

    monkeypatch.setattr(node, "serve", stop)
    monkeypatch.setattr(service, "listening", stop)
    monkeypatch.setattr(service, "SuperLink", lambda: superlink)
    monkeypatch.setattr(service.Service, "_follow_enrolment", lambda *_: None)

    def command(line):
        with pytest.raises(SystemExit) as end:
            cli.main(shlex.split(line))
        printed = capsys.readouterr()
        return end.value.code, printed.err + printed.out * ("recover" in line)

    return command


def follow(advice, say):
    """Take each step that `advice` names, and then each that those name."""
    for step in STEP.finditer(advice):
        if step["deleted"]:
            Path(step["deleted"]).unlink()
        elif step["copy"]:
            shutil.copy(step["copy"], step["over"])
        elif step["asked"]:
            shutil.copy(Path("south", step["asked"]), step["place"])
        else:
            line = step["command"]
            for placeholder, value in PLACEHOLDERS.items():
                line = line.replace(placeholder, value)
            for each in {re.sub("SCHOOL|NAME", name, line) for name in SCHOOLS}:
                status, said = say(each)
                assert status == 0 or "your own certificate" in said, said
                follow(said, say)


def records():
    names = "ledger.jsonl", "ledger.seal", "roster.json", "run.json", "shared.ebb"
    return {path: path.read_bytes() for name in names for path in Path().glob(f"*/{name}")}


def assert_schools_sign_in(superlink, port):
    folder = FederationFolder(Path("fed"))
    settings = folder.settings()
    superlink.admit(key.encode() for key in settings.enrolled.values())
    files = folder.path / settings.certificate, folder.path / settings.key
    with listening(superlink.app, "127.0.0.1", port, *files):
        for name in SCHOOLS:
            school = SchoolFolder(Path(name))
            invitation = school.invitation()
            assert invitation == folder.invitation()
            assert settings.enrolled[school.name()] == public_pem(school.key().public_key())
        with SuperNode(invitation.address, invitation.authority, school.key()):
            assert superlink.get_node_ids()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("file", MEETINGS)
def test_the_advice_leads_back(say, district, superlink, file, loss):
    before, roster = records(), district.status()["roster_fingerprint"]
    LOSSES[loss](Path(file))
    answers = {line: say(line) for line in MEETINGS[file]}
    first = answers[MEETINGS[file][0]][1]
    steps = [step[0].strip() for step in STEP.finditer(first)]
    assert steps
    for line, (status, advice) in answers.items():
        assert status == 2 or line == STATUS
        assert file in advice
        assert [step[0].strip() for step in STEP.finditer(advice)] == steps, line

    follow(first, say)
    assert say(MEETINGS[file][0])[0] == 0
    assert say(STATUS) == (0, "")
    assert records() == before
    assert (district.status()["roster_fingerprint"] == roster) == (file != "north/key.pem")
    policy = SchoolFolder(Path("north")).policy()
    assert policy.budget.delta == (1e-6 if file == "north/policy.json" else 2e-6)
    assert_schools_sign_in(superlink, district.port)


def test_a_lost_policy_does_not_become_the_default(say):
    Path("c.csv").write_text("concept\nx\n")
    create = "server create fed --curriculum c.csv --address localhost:1 --force --school north"
    assert say(f"{create} --school b --school c --epsilon 2")[0] == 0
    assert say(f"{JOIN} --epsilon 2")[0] == 0
    assert say(f"{create} --school b --school c")[0] == 0
    Path("north/policy.json").unlink()
    for line in (JOIN.removesuffix(" --force"), JOIN, f"{JOIN} --epsilon 4"):
        status, advice = say(line)
        assert status == 2
    follow(advice, say)
    assert "asks for epsilon 4" in say(JOIN)[1]


def test_a_shared_model_is_asked_for_when_no_copy_is_left(say):
    outcome = Path("north/outcome.json")
    outcome.write_text(json.dumps(json.loads(outcome.read_text()) | {"comparison": None}))
    for path in Path("north").rglob("*shared.ebb"):
        path.write_text("lost")
    status, advice = say(TAKE_PART)
    assert status == 2
    follow(advice, say)
    assert Path("north/shared.ebb").read_bytes() == Path("fed/shared.ebb").read_bytes()


def test_a_damaged_enrolled_key_is_noticed(say):
    settings = Path("fed/federation.json")
    settings.write_text(settings.read_text().replace("MHYw", "MHY!", 1))
    advice = say(RUN)[1]
    assert "is damaged" in advice
    follow(advice, say)
    assert say(RUN)[0] == 0


@pytest.mark.parametrize("file", [name for name in MEETINGS if re.match("fed/.*(pem|json)", name)])
def test_new_terms_can_be_given_whatever_is_lost(say, district, superlink, file):
    Path("c.csv").write_text("concept\nx\n")
    Path(file).write_text("lost")
    where = f"--curriculum c.csv --address 127.0.0.1:{district.port}"
    assert say(f"server create fed {where} --force --school {' --school '.join(SCHOOLS)}")[0] == 0
    follow("`ebbtrace school join SCHOOL INVITATION --name NAME --force`", say)
    follow("`ebbtrace server enrol FOLDER REQUESTS`", say)
    assert_schools_sign_in(superlink, district.port)


@pytest.mark.parametrize("file", ["own.pem", "fed/federation.json"])
def test_an_operators_own_certificate_is_never_replaced(say, district, monkeypatch, file):
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "_SUBJECT", x509.Name.from_rfc4514_string("CN=district"))
        certificate, key = certificates.issue("127.0.0.1")
    for name in ("own.pem", "spare.pem"):
        Path(name).write_bytes(certificate.encode() + key)
    Path("c.csv").write_text("concept\nx\n")
    own = "--certificate own.pem --key own.pem --authority own.pem"
    where = f"--curriculum c.csv --address 127.0.0.1:{district.port} {own}"
    assert say(f"server create fed {where} --force --school {' --school '.join(SCHOOLS)}")[0] == 0
    invitation = Path("fed/invitation.json").read_bytes()
    Path(file).unlink()
    follow(say(NEW)[1], say)
    assert say(NEW)[0] == 0
    assert Path("fed/invitation.json").read_bytes() == invitation
