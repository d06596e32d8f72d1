"""What a federation's folder shows of its runs apart from `run.json`, which may be a backup."""

import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import Field

from ebbtrace.errors import InputError
from ebbtrace.storage.documents import Document
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.training.run_record import Run

_TIME = "%Y%m%d-%H%M%S"
_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


class Tally(Document):
    """A second copy of what the latest run has spent, which is right after run.json is restored."""

    run: str = ""
    spent: float = Field(default=0, ge=0, le=1)
    releases: int = Field(default=0, ge=0, exclude_if=lambda count: not count)
    """With devices, it keeps a call from coming twice, for which a gateway could replay reports."""


def read_tally(folder: FederationFolder) -> Tally:
    with suppress(InputError):
        return Tally.read(folder.path / "spent.json")
    return Tally()


def write_tally(folder: FederationFolder, tally: Tally) -> None:
    if tally != read_tally(folder):
        tally.write(folder.path / "spent.json")


def last_finished(folder: FederationFolder) -> str:
    """Give the id of the latest run that has a model in runs/, or "" if none has."""
    ids = (path.stem for path in folder.path.glob("runs/*.ebb"))
    return max(filter(_RUN_ID.fullmatch, ids), default="")


def new_run_id(folder: FederationFolder) -> str:
    """Make an id that sorts after those of the finished runs, even if the clock was put back."""
    time = datetime.now(UTC)
    with suppress(ValueError):
        last = datetime.strptime(last_finished(folder).rpartition("-")[0], _TIME)
        time = max(time, last.replace(tzinfo=UTC) + timedelta(seconds=1))
    return f"{time:{_TIME}}-{secrets.token_hex(2)}"


def out_of_date(folder: FederationFolder, run: Run) -> str | None:
    """Say what to do if `run` is from before the latest model. To go on would replace that."""
    last = last_finished(folder)
    # A crash can come between saving the model and marking the run finished.
    is_whole = run.state == "finished" or len(run.round_seconds) == run.terms.all_rounds
    if last < run.id or (last == run.id and is_whole):
        return None
    return (
        f"{folder.run_file} is older than the model of run {last}. Restore the latest copy, or "
        f"add --new to start another run. A school that lacks that model can be sent "
        f"{folder.model_file}."
    )
