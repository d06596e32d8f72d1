"""Ray and `flwr` run only in network namespaces that have no way out."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import torch

import ebbtrace
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.file import load_model
from ebbtrace.model.model import Privacy
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_simulations.cohorts.partitions import assign_schools
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate
from ebbtrace_simulations.federation.ray_process import SWITCHES
from ebbtrace_simulations.flower_app import Settings

ROOT = sys.platform == "linux" and os.geteuid() == 0
EXAMPLE = Path(__file__).parents[3] / "examples/flower-app"
OPTIONS = "log.csv --column concept=part --schools 3 --rounds 4 --seed 5 --out model.ebb"
COMMAND = [sys.executable, "-m", "ebbtrace", "ray", *OPTIONS.split()]

SWEEP = {"schools": 3, "rounds": 2, "seeds": 1, "tuned": False, "out": "study"}
# Without joblib, a sweep can train only on a cluster.
SWEEP_ELSEWHERE = f"""
import logging, sys, ebbtrace
from ebbtrace_simulations.federation import parallel
del parallel.joblib
logging.basicConfig(stream=sys.stdout, format="%(message)s")
logging.getLogger("ebbtrace").setLevel(logging.INFO)
ebbtrace.sweep("small.csv", **{SWEEP})
"""

# This runs its arguments on a head that has no CPUs, and prints where the actors were.
# It uses Ray's test cluster, as `ray start` starts no worker node with our switches set.
TWO_NODES = """
import ctypes, os, subprocess, sys
import ray
from ray.cluster_utils import Cluster

def ip(*commands):
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)

def enter(namespace):
    assert ctypes.CDLL(None).setns(namespace, 0) == 0

head = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
assert ctypes.CDLL(None).unshare(0x40000000) == 0  # CLONE_NEWNET
worker = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
ip(f"link add name worker type veth peer name head netns /proc/{os.getpid()}/fd/{head}")
ip("link set lo up", "address add 192.0.2.2/30 dev worker", "link set worker up")
enter(head)
ip("address add 192.0.2.1/30 dev head", "link set head up")

cluster = Cluster()
cluster.add_node(node_ip_address="192.0.2.1", num_cpus=0, include_dashboard=False)
enter(worker)
cluster.add_node(node_ip_address="192.0.2.2", num_cpus=2)
enter(head)
subprocess.run(sys.argv[1:], env={**os.environ, "RAY_ADDRESS": cluster.address}, check=True)
actors = cluster.global_state.actor_table(None).values()
print(*(f"{actor['ActorClassName']}@{actor['Address']['IPAddress']}" for actor in actors))
sys.stdout.flush()
os._exit(0)
"""


def unavailable(reason):
    (pytest.fail if ROOT and os.environ.get("CI") == "true" else pytest.skip)(reason)


def require(command, otherwise):
    trial = subprocess.run(command, capture_output=True, text=True)
    if trial.returncode:
        unavailable(f"{otherwise}: {trial.stderr.strip()}")


@pytest.fixture
def isolated():
    """What to put before a command. It first prints the name of the namespace."""
    if find_spec("ray") is None:
        unavailable('Ray is not installed: pip install -e ".[ray]"')
    if not (shutil.which("unshare") and shutil.which("ip")):
        unavailable("A network namespace needs Linux, with `unshare` and `ip`")
    script = 'ip link set lo up && readlink /proc/self/ns/net && exec "$@"'
    prefix = ["unshare", "-n" if ROOT else "-rn", "sh", "-c", script, "sh"]
    require([*prefix, "true"], "No network namespace can be made")
    return prefix


@pytest.fixture
def contained(isolated):
    """The same, in a PID namespace, so that whatever the command leaves running ends with it."""
    prefix = [*isolated, "unshare", "--pid", "--kill-child", "--mount-proc"]
    require([*prefix, "true"], "No PID namespace can be made")
    return prefix


@pytest.fixture
def home():
    # Not tmp_path, which is too long for Ray's sockets.
    with TemporaryDirectory(prefix="ebbtrace-", dir="/tmp") as folder:
        yield folder


@pytest.fixture
def folder(cohort, tmp_path):
    cohort.log.rename(columns={"concept": "part"}).to_csv(tmp_path / "log.csv", index=False)
    return tmp_path


def running_in(namespace):
    found = []
    for process in psutil.process_iter():
        with suppress(OSError):
            if str(Path(f"/proc/{process.pid}/ns/net").readlink()) == namespace:
                found.append(process)
    return found


def run(command, folder, **variables):
    """The lines that the command prints. It must succeed and leave no process."""
    environment = {**os.environ, **variables}
    environment.pop("RAY_ADDRESS", None)
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    namespace, *said = done.stdout.splitlines()
    assert not psutil.wait_procs(running_in(namespace), timeout=2)[1]
    return said


def assert_is_the_model_of_one_process(folder):
    log = read_log(folder / "log.csv", columns={"concept": "part"})
    clients = Clients(log, assign_schools(log, "random", 3, seed=5)[log.learner])
    curriculum = curriculum_for(log)
    terms = Terms.of(curriculum, choose_architecture(timed=True), 3, budget=None, rounds=4)
    expected = federate(clients, curriculum, terms, seed=5)[-1]
    model = load_model(folder / "model.ebb")
    torch.testing.assert_close(model.vector, expected.vector, check_dtype=False)
    assert (model.architecture, model.privacy) == (expected.architecture, Privacy())


def test_ray_trains_the_model_that_one_process_does(isolated, folder):
    assert run([*isolated, *COMMAND], folder) == ["Wrote model.ebb"]
    assert_is_the_model_of_one_process(folder)


def half_a_sweep(cohort):
    """Leave a sweep's folder as a kill would, and give the table that it should end with."""
    cohort.log[:600].drop(columns="time").to_csv("small.csv", index=False)
    ebbtrace.sweep("small.csv", **SWEEP, workers=1)
    table = Path("study/results.csv").read_text()
    for path in Path("study").rglob("*.*"):
        if b'"central"' not in path.read_bytes():
            path.unlink()
    return table


@pytest.mark.slow
def test_schools_and_sweeps_work_on_a_second_node(contained, folder, home, cohort, monkeypatch):
    veth = "ip link add name head type veth peer name worker"
    require([*contained, *veth.split()], "No veth pair can be made")
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.chdir(folder)
    table = half_a_sweep(cohort)
    both = " && ".join(map(shlex.join, ([sys.executable, "-c", SWEEP_ELSEWHERE], COMMAND)))
    command = [*contained, sys.executable, "-c", TWO_NODES, "sh", "-c", both]
    *of_sweep, said, actors = run(command, folder, **SWITCHES, HOME=home, RAY_TMPDIR=home)
    assert "1 of the 4 trainings are done already" in of_sweep
    assert any("192.0.2.1" in line and "the log is sent" in line for line in of_sweep)
    assert Path("study/results.csv").read_text() == table
    assert said == "Wrote model.ebb"
    assert actors.split() == ["ClientAppActor@192.0.2.2"] * 2
    assert_is_the_model_of_one_process(folder)


@pytest.mark.slow
def test_flwr_runs_the_example_as_its_header_says(contained, folder, home):
    lines = (EXAMPLE / "pyproject.toml").read_text().splitlines()
    script = "\n".join(line.removeprefix("#") for line in lines if line.startswith("#   "))
    for variable, value in SWITCHES.items():
        assert f"{variable}={value}" in script or variable == "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO"
    script = script.replace("answers.csv", "log.csv").replace("supernodes=10", "supernodes=3")
    script = script.replace("schools=10", "schools=3 rounds=4 seed=5 column.concept='part'")
    shutil.copytree(EXAMPLE, folder / "examples/flower-app")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    said = run([*contained, "sh", "-ec", script], folder, PATH=path, TMPDIR=home, RAY_TMPDIR=home)
    # `flwr run` has status 0 even if the run fails.
    assert (folder / "model.ebb").exists(), "\n".join(said)
    assert_is_the_model_of_one_process(folder)


def test_the_example_lists_every_setting_at_its_default():
    # Flower refuses a --run-config key that the app does not list.
    config = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["tool"]["flwr"]["app"][
        "config"
    ]
    columns = {f"column.{role}": name for role, name in config.pop("column").items()}
    fields = {field.alias or name for name, field in Settings.model_fields.items()}
    assert set(config) == fields - {"columns"}
    needed = {"log": "log.csv", "out": "model.ebb", "schools": 3}
    assert Settings.of({**config, **columns, **needed}) == Settings.of(needed)
