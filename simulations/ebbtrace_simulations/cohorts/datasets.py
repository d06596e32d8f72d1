"""The four public benchmarks, from a folder that the user has filled. None is shipped."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import load_npz

from ebbtrace.choices import Benchmark
from ebbtrace.errors import InputError
from ebbtrace.keywords import checking_keywords
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.table import read_table
from ebbtrace.logs.systems.sequences import unroll
from ebbtrace.storage.outputs import PathLike

_GERVET = "github.com/theophilee/learner-performance-prediction"
_AKT = "github.com/arghosh/AKT"
_SOURCES = {
    "assist09": (_GERVET, "assistments09"),
    "statics": (_GERVET, "statics"),
    "assist15": (_AKT, "assist2015"),
    "assist17": (_AKT, "assist2017_pid"),
}
_FOLDS = range(1, 6)
_FIELDS = {"questions": "item", "concepts": "concept", "responses": "correct"}


@checking_keywords
def load_benchmark(name: Benchmark, folder: PathLike) -> pd.DataFrame:
    """The benchmark called `name` as a log, with its usual test learners marked in `split`.

    `folder` holds the benchmark's files, or its folder, or a checkout of its repository.
    """
    if name not in _SOURCES:
        raise InputError(f"There is no benchmark {name!r}. Choose from {', '.join(_SOURCES)}.")
    repository, stem = _SOURCES[name]
    candidates = (Path(folder, stem), Path(folder, "data", stem))
    home = next((path for path in candidates if path.is_dir()), Path(folder))
    try:
        return _read_tables(home) if repository == _GERVET else _read_folds(home, stem)
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise InputError(
            f"{home} does not hold {name} ({error}). Copy data/{stem} there from {repository}."
        ) from error


def _read_tables(folder: Path) -> pd.DataFrame:
    answers = pd.concat(
        pd.read_csv(folder / f"preprocessed_data_{split}.csv", sep="\t").assign(split=split)
        for split in ("train", "test")
    )
    # skill_id numbers combinations of skills; the Q-matrix has the skills themselves.
    skills = np.array(
        ["|".join(map(str, row)) for row in load_npz(folder / "q_mat.npz").tolil().rows]
    )
    answers = answers.rename(columns={"user_id": "learner", "item_id": "item"})
    answers["concept"] = skills[answers["item"]]
    return answers[["learner", "item", "concept", "correct", "split"]].reset_index(drop=True)


def _read_folds(folder: Path, stem: str) -> pd.DataFrame:
    """Join the five folds into one log, in which fold 1 is the test set."""
    folds = []
    for fold in _FOLDS:
        table = unroll(read_table(folder / f"{stem}_test{fold}.csv", Sought()))
        fields = {
            role: table.column(heading).by_row().series().astype("int64")
            for heading, role in _FIELDS.items()
            if heading in table.headings
        }
        split = "test" if fold == 1 else "train"
        folds.append(
            pd.DataFrame(
                {"learner": table.column("uid").by_row().series(), **fields, "split": split}
            )
        )
    return pd.concat(folds, ignore_index=True)
