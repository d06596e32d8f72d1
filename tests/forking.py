"""Real processes that start at once, as forks of one that has run `preloaded.py` and no command.

A new interpreter would spend seconds on importing torch and Flower, and on loading the kernels.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from functools import cache
from multiprocessing import forkserver
from unittest import mock


@cache
def _context():
    forkserver.set_forkserver_preload(["preloaded"])
    # The server does not take on sys.path. And a thread would not outlive a fork.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), OMP_NUM_THREADS="1"):
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def _run(command, output):
    with output.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


class Script:
    """`python COMMAND... >>OUTPUT 2>&1`, with the methods of `subprocess.Popen`."""

    def __init__(self, command, output):
        self.args = list(map(str, command))
        output.touch()
        self._process = _context().Process(target=_run, args=(self.args, output))
        self._process.start()
        self.pid = self._process.pid

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self._process.exitcode

    def send_signal(self, number):
        if self._process.is_alive():
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
