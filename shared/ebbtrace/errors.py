"""The errors that users are meant to see."""

import os
import shlex
import subprocess


class InputError(ValueError):
    """A mistake in what the user gave. The message names the cause and the fix."""


class RunError(RuntimeError):
    """A federation's run cannot go on, through no mistake in the command."""


class NoAnswersError(InputError):
    """A file is sound but holds no answer, as for a quiz that nobody has taken yet."""


def command_line(*arguments: object) -> str:
    """Write a command of ours for a message, so that it can be pasted into this system's shell."""
    words = ["ebbtrace", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
