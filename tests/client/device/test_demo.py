"""`ebbtrace demo`: a course, served on this machine."""

import os
import socket
import sys
import tarfile
import threading
from pathlib import Path

import httpx
import pytest

import ebbtrace
from ebbtrace_client.device import demo
from ebbtrace_client.device.web_runtime import (
    BUNDLING,
    FILES,
    PACKAGE,
    REPORT_PACKAGES,
    web_runtime,
)


def install(folder):
    folder.mkdir(parents=True)
    for name in FILES:
        (folder / name).write_text(name)


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A working folder with no onnxruntime-web in reach, and no npm."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PATH", str(tmp_path))
    # The search for node_modules goes up, and a relative path ends it at tmp_path.
    monkeypatch.setattr(Path, "cwd", lambda: Path("../work"))
    return tmp_path


def test_one_command_serves_the_example_course(run, elsewhere, monkeypatch):
    install(elsewhere / "node_modules" / "onnxruntime-web" / "dist")
    replies = []

    def visit_once(server):
        serving = threading.Thread(target=demo.ThreadingHTTPServer.serve_forever, args=[server])
        serving.start()
        try:
            with httpx.Client(follow_redirects=True, trust_env=False) as client:
                replies.append(client.get(f"http://127.0.0.1:{server.server_port}"))
                replies.extend(client.get(server.address + n) for n in ("manifest.json", FILES[0]))
        finally:
            server.shutdown()
        assert server.server_address[0] == "127.0.0.1"
        raise KeyboardInterrupt

    monkeypatch.setattr(demo.Demo, "serve_forever", visit_once)
    said = run("demo", "--port", 0).out
    page, manifest, runtime = replies
    assert f"Open {page.url} in a browser" in said
    assert "example.mjs" in page.text
    assert "Write 2/4 in its lowest terms." in manifest.text
    assert (runtime.text, runtime.headers["Content-Type"]) == (FILES[0], "text/javascript")


def test_each_course_keeps_an_address_of_its_own(elsewhere, monkeypatch):
    install(Path("node_modules/onnxruntime-web/dist"))
    monkeypatch.setattr(ebbtrace, "export", lambda _, folder, gateway: folder.mkdir())
    Path("a.csv").write_text("concept\nsums\n")
    ebbtrace.save_model(ebbtrace.new_model("a.csv"), "a.ebb")
    courses = []
    for source in (Path("a.csv"), Path("a.ebb"), elsewhere / "work" / "a.csv"):
        with demo.prepared(source, 0) as server:
            courses.append(server.course)
    assert courses[0] == courses[2] != courses[1]


def test_a_port_in_use_is_named():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(ebbtrace.InputError, match="Give another with --port"),
        demo.prepared(None, taken.getsockname()[1]),
    ):
        pass


@pytest.mark.skipif(os.name == "nt", reason="The stand-in for npm is a script.")
def test_npm_is_run_in_the_open_or_the_line_is_given(elsewhere, caplog):
    with pytest.raises(ebbtrace.InputError, match=f"no npm .* `npm install {PACKAGE}`"):
        web_runtime()
    install(elsewhere / "package" / "dist")
    with tarfile.open(packed := elsewhere / "web.tgz", "w:gz") as archive:
        archive.add(elsewhere / "package", "package")
    npm = elsewhere / "npm"
    npm.write_text(f"#!{sys.executable}\nimport shutil\nshutil.move({str(packed)!r}, '.')")
    npm.chmod(0o700)
    with caplog.at_level("INFO", "ebbtrace"):
        assert web_runtime() == {name: name.encode() for name in FILES}
    assert f"Running: npm pack {PACKAGE}" in caplog.text
    assert list(Path().iterdir()) == []
    with pytest.raises(ebbtrace.InputError, match="npm could not fetch"):
        web_runtime()


@pytest.mark.parametrize("package", [PACKAGE, *REPORT_PACKAGES])
def test_the_version_is_the_one_that_ci_tests(package):
    assert f" {package} " in (Path(__file__).parents[3] / ".ci" / "run").read_text()


@pytest.mark.parametrize(
    "path", ["docs/tutor-page.md", "client/ebbtrace_client/device/page/example-loading.mjs"]
)
def test_developers_are_given_the_commands_that_demo_runs(path):
    text = (Path(__file__).parents[3] / path).read_text(encoding="utf-8")
    assert f"npm install {' '.join(REPORT_PACKAGES)}\n" in text
    assert f"npx {' '.join(BUNDLING)} --outdir=" in text
