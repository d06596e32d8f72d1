"""Running an experiment by its name."""

from importlib import import_module
from typing import Unpack, get_args

from ebbtrace.choices import EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.errors import InputError
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.storage.outputs import PathLike
from ebbtrace_simulations.reproductions import Experiment
from ebbtrace_simulations.reproductions.result import Reproduction


@on_engine
def reproduce(
    name: Experiment,
    *,
    data: PathLike | None = None,
    log: LogSource | None = None,
    seed: int = 0,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> Reproduction:
    """Rerun the papers' experiment called `name`, and set our figures beside theirs.

    `accuracy` needs `data`, a folder of benchmarks. `controls` can take a `log` of your own.
    """
    if name not in (names := get_args(Experiment)):
        raise InputError(f"There is no experiment {name!r}. Choose from {', '.join(names)}.")
    if name == "accuracy" and data is None:
        raise InputError(
            "The ASSISTments benchmarks may not be passed on, so they are not included. "
            "Download them, and name their folder with --data FOLDER."
        )
    if data is not None and name != "accuracy":
        raise InputError(f"Only `accuracy` reads benchmarks. Leave out --data for `{name}`.")
    if log is not None and name != "controls":
        raise InputError(f"Only `controls` reads a log. Leave out --log for `{name}`.")
    given = [value for name, value in reading.items() if name != "columns" or value]
    if log is None and any(value is not None for value in given):
        raise InputError("An option such as --column says how to read a log. Add --log LOG.")

    settings: dict[str, object] = {} if name == "schemes" else {"seed": seed}
    if data is not None:
        settings["data"] = data
    if log is not None:
        settings["log"] = read_log(log, **reading)
    experiment = import_module(f"{__package__}.{name.replace('-', '_')}")
    result: Reproduction = experiment.run(**settings)
    return result
