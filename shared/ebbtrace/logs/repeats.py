"""Rows that are one answer: in overlapping exports, or on a row for each concept.

Except where it says otherwise, each rule looks at one learner's rows alone, as a private run needs.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from ebbtrace import limits
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.log import DAY, NO_ITEM, Log
from ebbtrace.logs.undated import STAMP

_LEAST_LUCK = 1e-6
_Held = dict[tuple[int, int], list[float]]
"""A file's scores, in order, for each learner and question."""


def without_repeats(log: Log, order: Integers, identity: Integers, private: bool) -> Log:
    """Count each answer once. `order` and `identity` number each row's, or are −1."""
    if log.time is None and log.file is None:
        return log
    if (is_outdated := _in_a_newer_download(log, order, identity)).any():
        kept, count = log.select(~is_outdated), int(is_outdated.sum())
        log = replace(kept, skipped=log.skipped | {"another mark in a newer download": count})
        order, identity = order[~is_outdated], identity[~is_outdated]
    if log.time is None:
        rows = _facts(log, np.arange(len(log)), order, identity)
        is_known = identity >= 0
        _refuse_two_scores(log, rows[is_known].assign(time=0))
        # An order is an id where a learner has one answer under each value, and an item shows it.
        answers = rows[order >= 0].drop_duplicates(["learner", "order", "question", "score"])
        ranking = answers["learner"][answers.duplicated(["learner", "order"])]
        is_known = is_known | (
            (order >= 0) & (log.item != NO_ITEM) & ~np.isin(log.learner, ranking)
        )
        copies = _in_a_later_file(rows[is_known], ["learner", "order", "question", "score"])
        copies = copies.union(_in_a_fuller_file(log, rows[~is_known], private))
        return _without(log, copies.to_numpy(), duplicates=len(copies))

    moment = _comparable_times(log, log.time)
    is_tied = (np.diff(log.learner) == 0) & (np.diff(moment) == 0)
    tied = np.flatnonzero(np.r_[is_tied, False] | np.r_[False, is_tied])
    if not len(tied):
        return log
    rows = _facts(log, tied, order, identity).assign(time=log.time[tied])
    wall = log.time if log.utc_offset is None else log.time + log.utc_offset
    has_item, has_clock = log.item[tied] != NO_ITEM, wall[tied] % DAY != 0
    copies = rows.index[:0]
    if log.file is not None:
        is_exact = (has_item & has_clock) | (identity[tied] >= 0)
        # A question may have been given another concept since the earlier export.
        across = rows.assign(time=moment[tied], concepts=rows["concepts"].mask(is_exact, -1))
        _refuse_two_scores(log, across[is_exact])
        copies = _in_a_later_file(across, ["learner", "time", "question", "score"])

    # Without seconds, or without an item, equal rows side by side may be separate answers.
    has_seconds = np.bincount(log.learner, wall % 60 != 0)[log.learner[tied]] > 0
    is_sure = has_item & has_clock & (has_seconds | (identity[tied] >= 0))
    rows = rows.assign(is_sure=is_sure, pools=has_item & has_clock)[has_item | has_clock]
    rows = rows.drop(copies, errors="ignore")
    same = ["learner", "file", "time", "order", "item", "question", "score"]
    suspects = rows[rows.duplicated(same, keep=False)]
    if not len(suspects):
        return _without(log, copies.to_numpy(), duplicates=len(copies))
    sweep = _sweeps(log, np.unique(suspects["learner"]))[suspects.index]
    # Within one minute, only a retry at once is taken for a second answer to the same item.
    run = np.cumsum(np.diff(log.item, prepend=NO_ITEM) != 0)[suspects.index] * suspects["pools"]
    turn = (
        suspects.groupby([*same, "concepts", sweep, run.to_numpy()])
        .cumcount()
        .where(~suspects["is_sure"], 0)
    )
    suspects = suspects.assign(turn=turn, answer=suspects.index)
    is_copy = suspects.duplicated([*same, "concepts", "turn"])
    copies = copies.union(suspects.index[is_copy])

    pooled = suspects[~is_copy & suspects["pools"]]
    first = np.arange(len(log))
    first[pooled.index] = pooled.groupby([*same, "turn"])["answer"].transform("min")
    others = np.flatnonzero(first != np.arange(len(log)))
    if len(others):
        log = _refusing_crowded(RowConcepts.of(log, {}).pooled(first).on(log))
    gone = np.concatenate([copies.to_numpy(), others])
    return _without(log, gone, duplicates=len(copies), merged=len(others))


def _in_a_newer_download(log: Log, order: Integers, identity: Integers) -> Flags:
    """Mark the answers that were marked again, where the files' names say which is newer."""
    is_outdated = np.zeros(len(log), dtype=bool)
    stamps = [STAMP.search(PurePath(name).name) for name in log.files]
    if log.file is None or sum(map(bool, stamps)) < 2:
        return is_outdated
    is_stamped = np.array(list(map(bool, stamps)))[log.file]
    rows = _facts(log, np.flatnonzero(is_stamped & (identity >= 0)), order, identity)
    series, when = zip(
        *((STAMP.sub("", s.string), s[0]) if s else ("", "") for s in stamps), strict=True
    )
    rows = rows.assign(series=np.take(series, rows["file"]), when=np.take(when, rows["file"]))
    rows["time"] = 0 if log.time is None else log.time[rows.index]
    answers = rows.sort_values("when").groupby(["series", "learner", "time", "question"])
    newest = answers[["score", "when"]].transform("last").loc[rows.index]
    is_outdated[rows.index] = (rows["score"] != newest["score"]) & (rows["when"] < newest["when"])
    return is_outdated


def _comparable_times(log: Log, time: Floats) -> Floats:
    """Drop the seconds of a learner who has none in some file, as after Excel has saved it."""
    if log.file is None:
        return time
    has_seconds = pd.Series(time % 60 != 0).groupby([log.learner, log.file]).any()
    is_coarse = ~has_seconds.groupby(level=0).all().to_numpy()
    return np.where(is_coarse[log.learner], time // 60 * 60, time)


def _facts(log: Log, rows: Integers, order: Integers, identity: Integers) -> pd.DataFrame:
    """Tabulate some answers. A `question` is the identity, the item or the concepts, by turns."""
    item, concepts = log.item[rows], log.concept_set[rows]
    question = np.where(item == NO_ITEM, 3 * concepts, 3 * item + 1)
    columns = {
        "learner": log.learner[rows],
        "file": 0 if log.file is None else log.file[rows],
        "order": order[rows],
        "item": item,
        "concepts": concepts,
        "question": np.where(identity[rows] >= 0, 3 * identity[rows] + 2, question),
        "score": np.nan_to_num(log.correct[rows], nan=-1).round(6),
    }
    return pd.DataFrame(columns, rows)


def _in_a_later_file(rows: pd.DataFrame, key: list[str]) -> "pd.Index[int]":
    """Find the rows that a later file repeats, once for each time that it has them."""
    # An export names its concepts after its file, so there they say nothing of the answer.
    concepts = rows["concepts"].where(rows["question"] % 3 != 2, -1)
    rows = rows.assign(concepts=concepts).sort_values("file", kind="stable")
    turn = rows.groupby([*key, "concepts", "file"]).cumcount()
    return rows.index[rows.assign(turn=turn).duplicated([*key, "concepts", "turn"], keep="last")]


def _in_a_fuller_file(log: Log, rows: pd.DataFrame, private: bool) -> "pd.Index[int]":
    """Find the files that another carries on, where too much agrees for it to be chance."""
    held: dict[int, _Held] = {}
    holders = defaultdict[tuple[int, int], list[int]](list)
    columns = (rows[name].tolist() for name in ("file", "learner", "question", "score"))
    for file, learner, question, score in zip(*columns, strict=True):
        if not (scores := held.setdefault(file, {}).setdefault((learner, question), [])):
            holders[learner, question].append(file)
        scores.append(score)
    copies: set[int] = set()
    for one, own in held.items():
        for other in min((holders[key] for key in own), key=len):
            if other == one or other in copies or not _carries_on(held[other], own):
                continue
            is_proven = _luck(own) < _LEAST_LUCK
            if (private and is_proven) or (not is_proven and own == held[other]):
                raise InputError(
                    f"Every answer of {log.files[one]} is also in {log.files[other]}. "
                    f"{f'{NO_VOTE} ' * private}Leave the first out if it is a copy. "
                    "If it is another sitting, add a column of dates to each."
                )
            copies |= {one} if is_proven else set()
    return rows.index[rows["file"].isin(copies)]


def _carries_on(later: _Held, earlier: _Held) -> bool:
    """Say whether each learner's answers begin as before, or end so if the newest come first."""
    return all(later.get(key, [])[: len(own)] == own for key, own in earlier.items()) or all(
        later.get(key, [])[-len(own) :] == own for key, own in earlier.items()
    )


def _luck(held: _Held) -> float:
    """Give the chance that another sitting would have had all the same scores."""
    counts = np.array(list(Counter(score for own in held.values() for score in own).values()))
    return float(np.prod((counts / counts.sum()) ** counts))


def _refuse_two_scores(log: Log, rows: pd.DataFrame) -> None:
    """Stop where two files score one answer differently, as after a regrade."""
    key = ["learner", "time", "order", "question"]
    alone = rows.drop_duplicates([*key, "file", "score"]).drop_duplicates(
        [*key, "file"], keep=False
    )
    differing = alone.drop_duplicates([*key, "score"])
    if len(clash := differing[differing.duplicated(key, keep=False)].sort_values(key)):
        one, other = (log.place(answer) for answer in clash.index[:2])
        raise InputError(
            f"{one} and {other} give different scores for the same answer. "
            "If it was marked again, leave the older export out. "
            "If they are two quizzes of one name, rename one."
        )


def _sweeps(log: Log, learners: Integers) -> Integers:
    """Number the runs in which each learner's rows go through time, as each export's do.

    Rows that are in no order are all one run.
    """
    assert log.time is not None
    own = np.flatnonzero(np.isin(log.learner, learners))
    file = np.zeros(len(own), np.int64) if log.file is None else log.file[own]
    rows = pd.DataFrame({"learner": log.learner[own], "file": file, "time": log.time[own]}, own)
    rows = rows.iloc[np.argsort(log.row[own], kind="stable")]
    whose = [rows["learner"], rows["file"]]
    step = rows.groupby(whose)["time"].diff()
    rises, falls = (each.groupby(whose).transform("sum") for each in (step > 0, step < 0))
    restarts = ((step < 0) & (rises >= 2 * falls)) | ((step > 0) & (falls >= 2 * rises))
    sweep = np.zeros(len(log), np.int64)
    sweep[rows.index] = restarts.groupby(whose).cumsum()
    return sweep


def _refusing_crowded(log: Log) -> Log:
    most = max(map(len, log.concept_sets))
    what = "concepts on the rows of one answer"
    limits.refuse_over(limits.CONCEPTS_PER_ANSWER, most, log.files[0], what, "Keep its main ones.")
    return log


def _without(log: Log, gone: Integers, duplicates: int, merged: int = 0) -> Log:
    if not len(gone):
        return log
    keep = np.ones(len(log), dtype=bool)
    keep[gone] = False
    return replace(log.select(keep), duplicates=duplicates, merged=log.merged + merged)
