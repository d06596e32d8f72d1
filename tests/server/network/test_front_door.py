"""Who gets in, and to what, over real TLS."""

import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from starlette.responses import RedirectResponse

from district import free_port, until
from ebbtrace import flower
from ebbtrace.errors import RunError
from ebbtrace.federation import certificates
from ebbtrace.federation.invitation import public_pem
from ebbtrace.flower import Message, RecordDict, post
from ebbtrace.flower.superlink import SuperLink
from ebbtrace.flower.supernode import SuperNode
from ebbtrace_client.school.folder import SchoolFolder
from ebbtrace_server.network.front_door import listening

KEYS = [ec.generate_private_key(ec.SECP384R1()) for _ in range(3)]


class Door:
    def __init__(self, folder):
        self.authority, key = certificates.issue("127.0.0.1")
        self.pem = folder / "both.pem"
        self.pem.write_bytes(self.authority.encode() + key)
        self.port, self.link = free_port(), SuperLink()
        self.nodes = self.link.admit(public_pem(key.public_key()).encode() for key in KEYS[:2])

    def open(self, app=None):
        return listening(app or self.link.app, "127.0.0.1", self.port, self.pem, self.pem)

    def node(self, key, authority=None):
        return SuperNode(f"127.0.0.1:{self.port}", authority or self.authority, key)


@pytest.fixture
def door(tmp_path, monkeypatch):
    monkeypatch.setattr(post, "HOLD_SECONDS", 0.3)
    return Door(tmp_path)


def test_an_unenrolled_or_revoked_school_is_refused(door):
    with door.open():
        with pytest.raises(RunError, match="not enrolled"), door.node(KEYS[2]):
            pass
        with door.node(KEYS[0]) as node:
            assert node.receive() is None
            door.link.admit([])
            with pytest.raises(httpx.HTTPStatusError, match="401"):
                node.receive()
        with pytest.raises(RunError, match="revoked"), door.node(KEYS[0]):
            pass


def test_a_wrong_certificate_is_refused(door):
    another = certificates.issue("127.0.0.1")[0]
    with door.open(), pytest.raises(RunError, match="certificate"), door.node(KEYS[0], another):
        pass


def test_only_the_fleet_api_is_reachable(door):
    paths = list(door.link.stock_app.openapi()["paths"])
    hidden = [path for path in paths if not path.startswith("/v1/fleet/")]
    assert "/v1/control/start-run" in hidden
    hidden += ["/docs", "/v1/fleet/get-fab", "/v1/fleet/%2e%2e/control/start-run"]
    trust = ssl.create_default_context(cadata=door.authority)
    with door.open(), httpx.Client(base_url=f"https://127.0.0.1:{door.port}", verify=trust) as web:
        protobuf = {"content-type": "application/protobuf"}
        assert {web.post(path, headers=protobuf).status_code for path in hidden} == {404}
        assert web.post("/v1/fleet/pull-messages", headers=protobuf).status_code == 401
        assert web.post("/v1/fleet/pull-messages", content=iter([b"x"])).status_code == 411


def test_a_school_cannot_speak_to_another_as_the_coordinator(door):
    with door.open(), door.node(KEYS[0]) as first, door.node(KEYS[1]) as second:
        target = door.nodes[public_pem(KEYS[1].public_key()).encode()]
        first.send(Message(RecordDict(), target, "train"))
        assert second.receive() is None
        door.link.app.send(request := Message(RecordDict(), target, "train"))
        assert first.receive() is None
        received = second.receive()
        first.send(Message(RecordDict(), reply_to=received))
        assert door.link.app.reply_to(request) is None
        second.send(Message(RecordDict(), reply_to=received))
        assert door.link.app.reply_to(request) is not None


def test_a_poll_of_a_schools_old_self_does_not_take_its_request(door, monkeypatch):
    monkeypatch.setattr(post, "HOLD_SECONDS", 20)
    node = door.nodes[public_pem(KEYS[0].public_key()).encode()]
    with door.open(), door.node(KEYS[0]) as old, ThreadPoolExecutor() as pool:
        stale = pool.submit(old.receive)
        until(lambda: node in door.link.app._polls)
        with door.node(KEYS[0]) as new:
            door.link.app.send(Message(RecordDict(), node, "train"))
            assert stale.result() is None
            assert new.receive() is not None


def test_a_school_follows_no_redirect(door):
    redirect = RedirectResponse("/v1/fleet/elsewhere")
    with door.open(redirect), pytest.raises(httpx.HTTPStatusError, match="307"), door.node(KEYS[0]):
        pass


PROJECT = """
[project]
name = "intruder"
version = "1.0.0"
[tool.flwr.app]
publisher = "nobody"
[tool.flwr.app.components]
serverapp = "intruder:server"
clientapp = "intruder:client"
"""
INTRUDER = """
import time
from pathlib import Path
from flwr.app import Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

server = ServerApp()
client = ClientApp()

@client.train()
def train(message, context):
    Path({folder!r}, "intruded").touch()
    return Message(RecordDict(), reply_to=message)

@server.main()
def main(grid, context):
    while not (nodes := list(grid.get_node_ids())):
        time.sleep(0.2)
    grid.push_messages([Message(RecordDict(), nodes[0], "train")])
    time.sleep(10)
"""


def test_code_sent_by_a_stock_superlink_is_not_run(district):
    district.create("ABC")
    here, tools = Path.cwd(), Path(sys.executable).parent
    Path("app").mkdir()
    Path("app/pyproject.toml").write_text(PROJECT)
    Path("app/intruder.py").write_text(INTRUDER.format(folder=str(here)))
    Path("home").mkdir()
    Path("home/config.toml").write_text(
        '[superlink]\ndefault = "stock"\n'
        f'[superlink.stock]\naddress = "127.0.0.1:{district.port}"\n'
        f'root-certificates = "{here}/fed/certificate.pem"\n'
    )
    key = SchoolFolder(Path("A")).key().public_key()
    openssh = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    Path("A.pub").write_bytes(key.public_bytes(*openssh))
    environment = {**flower.SWITCHES, "FLWR_HOME": str(here / "home"), "PATH": str(tools)}

    def stock(*command):
        return district.spawn("stock", tools / command[0], *command[1:], **environment)

    certificate = here / "fed/certificate.pem"
    superlink = stock(
        *("flower-superlink", "--host", "127.0.0.1", "--port", district.port),
        *("--ssl-certfile", certificate, "--ssl-ca-certfile", certificate),
        *("--ssl-keyfile", here / "fed/key.pem", "--enable-supernode-auth"),
        "--disable-runtime-dependency-installation",
    )
    until(lambda: "Uvicorn running" in district.said("stock"))
    assert stock("flwr", "supernode", "register", "A.pub").wait(60) == 0, district.said("stock")
    school = district.school("A")
    assert stock("flwr", "run", "app").wait(60) == 0, district.said("stock")
    assert until(lambda: "refusal: protocol" in Path("A/ledger.jsonl").read_text())
    assert school.wait(60) == 1
    assert not Path("intruded").exists()
    superlink.terminate()
    superlink.wait(20)
