"""A bundle on a real web server."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import ebbtrace
from devices import NODE_MODULES
from ebbtrace_client.device.web_runtime import FILES


class Plain(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Site:
    """A folder on a real web server, with onnxruntime-web in it."""

    def __init__(self, folder):
        self.folder = folder
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Plain, directory=folder))
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()

    def publish(self, model=None):
        if model:
            ebbtrace.export(model, self.folder, force=True)
        for name in FILES:
            if not (self.folder / name).exists():
                (self.folder / name).symlink_to(NODE_MODULES / "onnxruntime-web" / "dist" / name)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
