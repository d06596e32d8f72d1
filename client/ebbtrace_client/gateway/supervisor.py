"""Starting the listener's process, and starting it again whenever it dies."""

import subprocess
import sys
import threading
from pathlib import Path
from typing import Self

from ebbtrace.errors import InputError
from ebbtrace.progress import logger

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0


class Listener:
    """Devices are served from entering this until leaving it."""

    def __init__(self, folder: Path, host: str, port: int, certificate: Path, key: Path) -> None:
        self._arguments = folder, host, port, certificate, key
        self._address = f"{host}:{port}"
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._start()
        self._watcher.start()
        logger.info("Listening for devices on %s.", self._address)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._watcher.join()
        with self.process:
            self.process.kill()

    def _start(self) -> None:
        # -P keeps the working folder's files from being imported.
        command = sys.executable, "-P", "-m", f"{__package__}.listener", *map(str, self._arguments)
        # In a session of its own, it leaves Ctrl-C to its parent.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        assert self.process.stdout
        said = self.process.stdout.readline().decode(errors="replace")
        if not said.isspace():
            self.process.communicate()
            raise InputError(
                f"Cannot listen on {self._address}: {said.strip() or 'the listener ended'}. "
                "Check that the port is free, or give another with --listen."
            )

    def _watch(self) -> None:
        pause = _FIRST_PAUSE
        while not self._stopping.wait(pause):
            if (status := self.process.poll()) is None:
                continue
            logger.warning("The listener ended with status %d. Starting it again.", status)
            try:
                with self.process:  # This closes its pipes.
                    self._start()
                pause = _FIRST_PAUSE
            except (InputError, OSError) as error:
                logger.warning("%s", error)
                pause = min(2 * pause, _LONGEST_PAUSE)
