"""A real federation on loopback, for tests."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import ebbtrace
import forking

WATCHED = Path(__file__).with_name("watched.py")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


class District:
    def __init__(self, run):
        self.run, self.port, self.processes = run, free_port(), []
        Path("records").mkdir()

    def create(self, names, *terms, consent=()):
        self.names = names
        cohort = ebbtrace.generate_cohort(30 * len(names), 4, 20, schools=len(names))
        cohort.log[["concept", "item"]].drop_duplicates().to_csv("curriculum.csv", index=False)
        members = [part for name in names for part in ("--school", name)]
        where = ("--curriculum", "curriculum.csv", "--address", f"127.0.0.1:{self.port}")
        self.run("server", "create", "fed", *where, *members, *terms)
        for name, (_, log) in zip(names, cohort.log.groupby("school"), strict=True):
            log.to_csv(f"{name}.csv", index=False)
            self.run("school", "join", name, "fed/invitation.json", "--name", name, *consent)
            self.run("server", "enrol", "fed", f"{name}/request.json")

    def coordinator(self, *options, kill_at="-", forked=True):
        command = ("server", "run", "fed", *options)
        return self._watched("coordinator", kill_at, *command, forked=forked)

    def school(self, name, *options, kill_at="-", agreed=True, terminal=None, forked=True):
        """Start a school. If its operator has `agreed`, it is given the roster's fingerprint."""
        consent = ("--roster", self.status()["roster_fingerprint"]) if agreed else ()
        command = ("school", "run", name, f"{name}.csv", *options, *consent)
        return self._watched(name, kill_at, *command, terminal=terminal, forked=forked)

    def gateway(self, name, *options, kill_at="-"):
        return self._watched(name, kill_at, "gateway", "run", name, *options, forked=True)

    def spawn(self, name, *command, terminal=None, **environment):
        with Path("records", f"{name}.txt").open("ab") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=terminal or subprocess.DEVNULL,
                stdout=output,
                stderr=terminal or output,
                env={**os.environ, "OMP_NUM_THREADS": "1", **environment},
            )
        self.processes.append(process)
        return process

    def said(self, name):
        return Path("records", f"{name}.txt").read_text()

    def status(self):
        return self.run("server", "status", "fed", "--json")

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def _watched(self, name, kill_at, *arguments, forked, terminal=None):
        """Start a command. A test of its imports or of its exit needs one that is not `forked`."""
        command = WATCHED, "records", kill_at, *arguments
        if terminal or not forked or sys.platform != "linux":
            return self.spawn(name, sys.executable, *command, terminal=terminal)
        self.processes.append(forking.Script(command, Path("records", f"{name}.txt")))
        return self.processes[-1]
