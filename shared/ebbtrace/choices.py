"""The named options. This module imports nothing heavy, so that `--help` stays instant."""

from typing import Literal

Preset = Literal["default", "paper"]
SchemeName = Literal["semi-implicit", "exact", "rk4"]
Clock = Literal["days", "answers", "log-hours"]
DateOrder = Literal["dmy", "mdy"]
