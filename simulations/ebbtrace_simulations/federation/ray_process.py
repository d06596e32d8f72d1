"""Running the Flower app in a process of its own, where Ray cannot call home or linger."""

import json
import logging
import os
import signal
import site
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from ebbtrace import flower
from ebbtrace.errors import InputError, RunError
from ebbtrace.flower.ray import RunConfig, run_on_ray
from ebbtrace.progress import logger
from ebbtrace.storage.drafts import scratch_folder

SWITCHES = {
    **flower.SWITCHES,
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this keeps Ray from looking for the machine's outside address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Only silences a warning about GPUs.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
_MISTAKE = "mistake.txt"


def require_ray() -> None:
    if find_spec("ray") is None:
        raise InputError('Ray is not installed. In the ebbtrace folder: pip install ".[ray]"')


def run(config: RunConfig) -> None:
    if sys.platform == "win32":
        raise InputError("This command needs Linux or macOS. On Windows, run it in WSL2.")
    require_ray()
    # Not TMPDIR: Ray's sockets go here, and a socket's path may have only about 100 bytes.
    with scratch_folder(Path("/tmp/r")) as home:
        command = [sys.executable, "-P", "-m", __name__, str(home), json.dumps(config)]
        with subprocess.Popen(
            command,
            env=_environment(home),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        ) as child:
            try:
                child.wait()
            finally:
                _end_session(child.pid)
        if (home / _MISTAKE).exists():
            raise InputError((home / _MISTAKE).read_text())
        if child.returncode:
            raise RunError(f"The run on Ray failed with status {child.returncode}. See above.")


def _environment(home: Path) -> dict[str, str]:
    # Without this file Ray probes cloud metadata addresses, even with its statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        **os.environ,
        **SWITCHES,
        **dict.fromkeys(("HOME", "FLWR_HOME", "RAY_TMPDIR"), str(home)),
        # Packages from `pip install --user` would otherwise be sought in the new home.
        "PYTHONUSERBASE": site.getuserbase(),
    }


def _end_session(leader: int) -> None:
    """Kill the leader's session, as Ray's processes outlive parents and may leave their group."""
    for pid in psutil.pids():
        with suppress(ProcessLookupError, PermissionError):
            if pid not in (0, os.getpid()) and os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    _end_session(os.getpid())
    os._exit(1)


def _child(home: Path, config: RunConfig) -> int:
    from ebbtrace_simulations.flower_app import Settings, client, prepare, server

    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        # Mistakes are found before Ray starts.
        terms = prepare(Settings.of(config)).terms
    except (InputError, OSError) as mistake:
        (home / _MISTAKE).write_text(str(mistake))
        return 1
    try:
        run_on_ray(server, client, terms.schools, config)
    except Exception:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # If the engine crashes, the ServerApp's thread waits for ever, and so would a normal exit.
    os._exit(_child(Path(sys.argv[1]), json.loads(sys.argv[2])))
