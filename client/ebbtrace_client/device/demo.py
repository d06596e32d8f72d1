"""Serving the example page for a course, on this machine alone."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, cast

import ebbtrace
from ebbtrace.errors import InputError
from ebbtrace.progress import stage
from ebbtrace_client.device.web_runtime import report_libraries, web_runtime

EXAMPLE_COURSE = Path(__file__).with_name("course.csv")


class _Files(SimpleHTTPRequestHandler):
    # Python asks the system for these types, and Windows may call a script plain text.
    extensions_map = dict.fromkeys((".js", ".mjs"), "text/javascript")

    def send_head(self) -> BytesIO | BinaryIO | None:
        if self.path != "/":
            return super().send_head()
        self.send_response(HTTPStatus.FOUND)
        self.send_header("Location", f"/{cast(Demo, self.server).course}/")
        self.end_headers()
        return None

    def handle(self) -> None:
        # A browser that is closed or reloaded hangs up.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


class Demo(ThreadingHTTPServer):
    course: str

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self.course}/"


@contextmanager
def prepared(
    source: Path | None, port: int, gateway: Path | None = None, invitation: Path | None = None
) -> Iterator[Demo]:
    """Yield a server that is ready to serve a curriculum, a model, or the example course."""
    with TemporaryDirectory() as root, _listening(port, root) as server:
        is_model = source is not None and source.suffix.lower() == ".ebb"
        path = source or EXAMPLE_COURSE
        model = ebbtrace.load_model(path) if is_model else ebbtrace.new_model(path)
        runtime = web_runtime() | (report_libraries() if gateway else {})
        # A browser keeps answers by address, and one course's must not count in another.
        own = hashlib.sha256(bytes(path.resolve())).hexdigest()[:8]
        server.course = f"course-{own}" if source else "example"
        with stage("Exporting the model"):
            folder = Path(root, server.course)
            ebbtrace.export(model, folder, gateway=gateway, invitation=invitation)
        for name, content in runtime.items():
            (folder / name).write_bytes(content)
        yield server


def _listening(port: int, root: str) -> Demo:
    try:
        return Demo(("127.0.0.1", port), partial(_Files, directory=root))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error.strerror}). Give another with --port."
        ) from None
