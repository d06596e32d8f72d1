"""A stock Firefox, driven over WebDriver BiDi. Playwright needs commands that it lacks."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager

from websockets.sync.client import connect

from devices import unavailable

PATIENCE = 60
# Without names, the browser can reach only the test's own server.
PREFERENCES = 'user_pref("network.dns.disabled", true);'


@contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        unavailable("There is no firefox on PATH.")
    profile.mkdir()
    (profile / "user.js").write_text(PREFERENCES)
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next((line for line in process.stderr if "BiDi listening" in line), None)
            if not ready:
                unavailable(f"{program} ended without starting WebDriver BiDi.")
            with connect(f"{ready.split()[-1]}/session", proxy=None) as socket:
                yield Page(socket)
        finally:
            process.terminate()


class Page:
    def __init__(self, socket):
        self._socket = socket
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def run(self, script):
        target = {"context": self._context}
        reply = self._send("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return reply["result"].get("value")

    def wait_for(self, selector, text):
        deadline = time.monotonic() + PATIENCE
        while text not in self.run(f"document.querySelector('{selector}').textContent"):
            assert time.monotonic() < deadline, self.run("document.body.innerText")
            time.sleep(0.1)

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv(PATIENCE))
        assert reply["type"] == "success", reply
        return reply["result"]
