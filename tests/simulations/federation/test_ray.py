"""Ray runs only in a network namespace that has nothing but loopback."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
import torch

from ebbtrace.federation.terms import Terms
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.file import load_model
from ebbtrace.model.model import Privacy
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_simulations.cohorts.partitions import assign_schools
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate


@pytest.fixture
def isolated():
    """What to put before a command. It first prints the name of the namespace."""
    root = sys.platform == "linux" and os.geteuid() == 0
    unavailable = pytest.fail if root and os.environ.get("CI") == "true" else pytest.skip
    if find_spec("ray") is None:
        unavailable('Ray is not installed: pip install -e ".[ray]"')
    if not (shutil.which("unshare") and shutil.which("ip")):
        unavailable("A network namespace needs Linux, with `unshare` and `ip`")
    script = 'ip link set lo up && readlink /proc/self/ns/net && exec "$@"'
    prefix = ["unshare", "-n" if root else "-rn", "sh", "-c", script, "sh"]
    trial = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    if trial.returncode:
        unavailable(f"No network namespace can be made: {trial.stderr.strip()}")
    return prefix


def running_in(namespace):
    found = []
    for process in psutil.process_iter():
        with suppress(OSError):
            if str(Path(f"/proc/{process.pid}/ns/net").readlink()) == namespace:
                found.append(process)
    return found


def test_ray_trains_the_model_that_one_process_does(isolated, cohort, tmp_path):
    cohort.log.rename(columns={"concept": "part"}).to_csv(tmp_path / "log.csv", index=False)
    options = "log.csv --column concept=part --schools 3 --rounds 4 --seed 5 --out ray.ebb"
    command = [*isolated, sys.executable, "-m", "ebbtrace", "ray", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    namespace, said = done.stdout.splitlines()
    assert said == "Wrote ray.ebb"
    assert not psutil.wait_procs(running_in(namespace), timeout=2)[1]

    log = read_log(tmp_path / "log.csv", columns={"concept": "part"})
    clients = Clients(log, assign_schools(log, "random", 3, seed=5)[log.learner])
    curriculum = curriculum_for(log)
    terms = Terms.of(curriculum, choose_architecture(timed=True), 3, budget=None, rounds=4)
    expected = federate(clients, curriculum, terms, seed=5)[-1]
    model = load_model(tmp_path / "ray.ebb")
    torch.testing.assert_close(model.vector, expected.vector, check_dtype=False)
    assert (model.architecture, model.privacy) == (expected.architecture, Privacy())
