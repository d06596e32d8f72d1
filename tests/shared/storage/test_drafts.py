"""What a killed process leaves is removed by the next run, and nothing else is."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from ebbtrace.errors import InputError
from ebbtrace.storage.drafts import scratch_folder
from ebbtrace.storage.outputs import check_target, write_bytes
from ebbtrace_client.device.folder import check_folder
from ebbtrace_client.device.runtime.sealing import write_file

BUNDLE = b'"format":"ebbtrace-bundle"'
PAUSING = """
import os, pathlib, sys
def pause(*_):
    print(flush=True)
    sys.stdin.read()
"""
WRITING = """
from ebbtrace.storage.outputs import write_bytes
os.fsync = pause
write_bytes("out.csv", b"marks")
"""
SAVING = """
from ebbtrace_client.device.runtime.sealing import write_file
os.fsync = pause
write_file("out.csv", b"marks")
"""
SCRATCHING = """
from ebbtrace.storage.drafts import scratch_folder
with scratch_folder(pathlib.Path("scratch")) as folder:
    (folder / "model").write_text("marks")
    pause()
"""
# It pauses when it has done so many of the two renames that put the new bundle in place.
EXPORTING = """
from ebbtrace_client.device.folder import replacing_folder
left, rename = %d, pathlib.Path.rename
def counted(*paths):
    global left
    if not left:
        pause()
    rename(*paths)
    if not (left := left - 1):
        pause()
pathlib.Path.rename = counted
with replacing_folder(pathlib.Path("bundle"), {"graph": b"new"}):
    pass
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def paused(script, *arguments):
    """A process in the middle of its work, which is killed afterwards."""
    command = [sys.executable, "-c", PAUSING + script, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def names(folder="."):
    return {path.name for path in Path(folder).iterdir()}


def make_bundle(name, graph):
    for file, content in {"manifest.json": BUNDLE, "graph": graph, "ada.state": b"own"}.items():
        write_bytes(Path(name, file), content)


@pytest.mark.parametrize("script", [WRITING, SAVING], ids=["command", "device"])
@pytest.mark.parametrize("write", [write_bytes, write_file])
def test_a_draft_stays_while_its_writer_lives_and_goes_once_it_is_killed(script, write):
    with paused(script):
        drafts = names()
        write("other", b"")
        assert names() == drafts | {"other"}
    assert b"marks" in {Path(name).read_bytes() for name in drafts}
    write("other", b"")
    assert names() == {"other"}


def test_a_refused_command_removes_drafts_too(run):
    Path("out.csv").write_text("old")
    with paused(WRITING), paused(SCRATCHING):
        assert len(names()) == 5
    assert "--force" in run("mastery", "m.ebb", "log.csv", "--out", "out.csv", status=2).err
    assert names() == {"out.csv"}


@pytest.mark.parametrize(("renames", "graph"), [(0, b"old"), (1, b"old"), (2, b"new")])
def test_a_killed_export_leaves_one_whole_bundle(renames, graph):
    make_bundle("bundle", b"old")
    with paused(EXPORTING % renames):
        assert len(names()) == 3
    with pytest.raises(InputError, match="--force"):
        check_folder(Path("bundle"), force=False)
    assert names() == {"bundle"}
    assert [Path("bundle", name).read_bytes() for name in ("graph", "ada.state")] == [graph, b"own"]


def test_writers_side_by_side_never_remove_each_others_drafts(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)

    def write(turn):
        (write_bytes, write_file)[turn % 2](str(turn % 8), b"whole")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(400)))
    assert {name: Path(name).read_bytes() for name in names()} == dict.fromkeys(
        "01234567", b"whole"
    )


def test_scratch_is_private_and_not_kept():
    with scratch_folder(Path("scratch")) as folder:
        assert folder.stat().st_mode & 0o777 == 0o700
    assert not names()


def test_an_earlier_releases_draft_goes_and_a_users_files_stay():
    own = {".20260304.out.csv", ".0badcafe.notes.txt", ".out.csv", ".ebbtrace-0badcafe"}
    for name in (*own, ".0badcafe.out.csv"):
        Path(name).write_text("marks")
    check_target(Path("out.csv"), force=False)
    assert names() == own


@pytest.mark.parametrize(
    "writer", [("file = open('.0badcafe.out.csv'); pause()",), ("pause()", "ebbtrace", "out.csv")]
)
def test_an_earlier_releases_draft_stays_while_that_may_be_writing(writer):
    Path(".0badcafe.out.csv").write_text("marks")
    with paused(*writer):
        write_bytes("out.csv", b"")
        assert names() == {".0badcafe.out.csv", "out.csv"}
    write_bytes("out.csv", b"")
    assert names() == {"out.csv"}


def test_a_bundle_that_an_earlier_release_had_set_aside_is_put_back():
    make_bundle(".ffffffff.bundle", b"old")
    shutil.copytree(".ffffffff.bundle", ".0badcafe.bundle")
    Path(".0badcafe.bundle/graph").write_bytes(b"new")
    os.utime(".ffffffff.bundle/manifest.json", (0, 0))
    check_folder(Path("bundle"), force=True)
    assert (names(), Path("bundle/graph").read_bytes()) == ({"bundle"}, b"old")
