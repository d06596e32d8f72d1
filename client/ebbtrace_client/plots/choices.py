"""The named options of `plot`. This imports nothing heavy, so that `--help` stays instant."""

from typing import Literal

Kind = Literal["transfer", "forgetting", "calibration", "learner"]
Format = Literal["png", "svg", "pdf"]
