"""The two papers' experiments, one to a file. This module is light, so that `--help` is too."""

from typing import Literal

Experiment = Literal[
    "schemes", "closed-form", "noise", "recovery", "accuracy", "controls", "edges", "correction"
]
