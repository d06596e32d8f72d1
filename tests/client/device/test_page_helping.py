"""The example page asks before it helps. This runs it in Chromium, against a real listener."""

import socket
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import ebbtrace
from aggregators import counted
from devices import accessibility_faults
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.device_model import device_model
from ebbtrace.federation.groups import Group
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace.reports.calls import Call, call_statement, model_statement
from ebbtrace.reports.signs import GAIN, bits_for, unrotated
from ebbtrace_client.device.checksums import _list_again
from ebbtrace_client.device.demo import EXAMPLE_COURSE
from ebbtrace_client.device.runtime.bundle import Bundle
from ebbtrace_client.device.runtime.ebbtrace_device import Learner
from ebbtrace_client.device.runtime.parts import own_part
from ebbtrace_client.device.runtime.sealing import checksum
from ebbtrace_client.gateway.folder import GatewayFolder
from ebbtrace_client.school.policy import Policy
from ebbtrace_server.admin.folder import FederationFolder
from gateway_door import HOST, Door, eventually, free_port
from sites import Plain
from tutor_page import PHONE, answer, opened, ready, saved_copy

# A device waits some twenty seconds before it sends.
HASTE = b"const setTimeout = (work, wait) => self.setTimeout(work, wait < 30e3 ? 1e3 : wait);"
OTHER_TERMS = """import("./example-store.mjs")
    .then(({ changeChoice }) => changeChoice((choice) => ({ ...choice, terms: "earlier ones" })))
    .then(() => dispatchEvent(new Event("focus")))"""


class Servers(Door):
    """A gateway, with the test in the place of its coordinator."""

    def __init__(self, folder):
        self.model, port = ebbtrace.new_model(EXAMPLE_COURSE), free_port()
        federation, self.home = FederationFolder(folder / "fed"), GatewayFolder(folder / "app")
        self.invitation = federation.create(
            self.model.curriculum, "localhost:1", ["app"], Budget(), gateways=["app"]
        )
        self.secrets = federation.device_secrets()
        self.home.set_up(self.invitation, "app", Policy(), f"https://{HOST}:{port}")
        super().__init__(self.home.path, port)

    @contextmanager
    def never_called(self):
        with socket.create_server((HOST, self.port)) as door:
            yield
            door.setblocking(False)
            with pytest.raises(BlockingIOError):
                door.accept()

    def publish_a_model_that_forgets(self):
        yes = Support(supported=True, reasons=[])
        model = replace(self.model, verdict=Verdict(forgetting=yes, transfer=yes))
        content = device_model(model, self.invitation.fingerprint, "run")
        self.store.publish(content, self.secrets.sign(model_statement(content)))

    def open_round(self):
        setting = Setting(self.model.curriculum, self.invitation.terms)
        kind = rounds_of(setting)[0]
        asked, size = kind.sizes(setting)
        self.parameters = np.full(asked, 0.1, "<f4")
        values, deadline = self.parameters.tobytes(), int(time.time()) + 3600
        where = self.invitation.fingerprint, "app", "run", 1, 0
        self.call = Call(*where, kind.task, 0.25, size, "00", checksum(values))
        call = self.call.to_bytes()
        signature = self.secrets.sign(call_statement(call, deadline))
        self.store.open(call, deadline, signature, values, bytes(16), list(Group), 1)

    def reported_vector(self):
        call, bits = self.call.to_bytes(), bits_for(self.call.size)
        (report,) = self.held(call)
        signs = counted([report], bits, call, bytes.fromhex(self.secrets.sealing))
        return unrotated((2 * np.array(signs) - 1) / np.sqrt(bits), b"\0", self.call.size) / GAIN


@pytest.fixture
def servers(tmp_path, site, libraries):
    servers = Servers(tmp_path)
    files = {"gateway": servers.home.app_file, "invitation": servers.home.path / "invitation.json"}
    ebbtrace.export(servers.model, site.folder, **files)
    site.publish()
    for name, content in libraries.items():
        (site.folder / name).write_bytes(content)
    script = site.folder / "ebbtrace_contribute.mjs"
    script.write_bytes(HASTE + script.read_bytes())
    _list_again(site.folder, [])
    return servers


def says(page, words):
    expect(page.locator("#helping")).to_contain_text(words, use_inner_text=True)


def test_a_learner_is_asked_helps_and_stops_from_another_tab(browser, site, servers, monkeypatch):
    fetched = set()
    monkeypatch.setattr(Plain, "log_request", lambda request, *_: fetched.add(request.path))
    context = browser.new_context(**PHONE, ignore_https_errors=True)
    page = context.new_page()
    with servers.never_called():
        page.goto(f"{site.origin}/#ticket={servers.ticket('bo')}")
        says(ready(page, 0), f"{HOST}:{servers.port} keeps one half")
        assert page.url == f"{site.origin}/"
        expect(page.locator("#ticket")).to_be_hidden()
        assert accessibility_faults(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.click("#decline")
        says(page, "You are not helping")
        page.click("#reconsider")
        answer(page, "#unsure")
        assert "/example.mjs" in fetched
        assert not {"/prio3.js", "/hpke.js"} & fetched

    context.set_offline(True)
    for change in (f"location.hash = 'ticket={servers.ticket('ada')}'", OTHER_TERMS):
        page.click("#agree")
        says(page, "no connection")
        page.evaluate(change)
        says(page, "Will you help")
    page.click("#agree")
    says(page, "no connection")
    page.fill("#typed", "half typed")
    question = page.inner_text("#question")
    expect(page.locator("#days")).to_be_hidden()

    servers.publish_a_model_that_forgets()
    with servers.listener():
        context.set_offline(False)
        expect(page.locator("#days")).to_be_visible()
        assert ready(page, 1).inner_text("#question") == question
        assert page.input_value("#typed") == "half typed"

        answer(page, "#unsure")
        servers.open_round()
        eventually(lambda: servers.held(servers.call.to_bytes()))
        says(page, "Reports from this browser: 1. They have used 25%")
        bundle = Bundle(site.folder)
        answers = Learner.from_bytes(bundle, saved_copy(page)).answers
        part = own_part(bundle, answers, servers.call.task, servers.parameters)
        # Dither alone would give 0, give or take 0.07.
        assert servers.reported_vector() @ part / (part @ part) > 0.5

        ebbtrace.revoke_tickets(servers.home.path, "ada")
        says(page, "Your ticket was not accepted")
        page.fill("#ticket", "ebb_cut_short")
        page.click("#agree")
        says(page, "not a whole ticket")

    context.set_offline(True)
    says(other := opened(context, site, 2), "no connection")
    expect(other.locator("#days")).to_be_visible()
    other.click("#stop")
    says(page, "You are not helping")
    with servers.never_called():
        context.set_offline(False)
        answer(page, "#unsure")
        assert [len(tab.workers) for tab in (page, other)] == [1, 1]
    context.close()
