"""Giving a log's answers the topics that a curriculum gives their quizzes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.export import BY_TITLE
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.topics import SKIP, Topics, bare_question, school_among, school_of_file
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.progress import logger

_SKIPPED = f"the topic {SKIP}"


def placed(log: Log, curriculum: Curriculum) -> Log:
    """Apply the curriculum's placements, unless a table has given the log its topics already.

    An answer that they do not cover keeps its concepts. Each answer's depend on its own names
    alone, as a private run needs.
    """
    if log.has_topics or not curriculum.placements:
        return log
    topics = Topics.placing(curriculum.placements)
    schools, school = _schools(log, topics)
    quiz = np.full(len(log), -1) if log.quiz is None else log.quiz
    kinds = pd.DataFrame({"school": school, "quiz": quiz, "item": log.item})
    kind = kinds.groupby(list(kinds), sort=False).ngroup().to_numpy()
    kinds = kinds.drop_duplicates(ignore_index=True)

    # The appended names are what −1 selects.
    quizzes, items = (*log.quizzes, ""), (*log.items, "")
    given: dict[int, frozenset[str] | None] = {}
    for code, name in enumerate(schools):
        own = kinds[kinds["school"] == code]
        pairs = [(quizzes[q], items[i]) for q, i in zip(own["quiz"], own["item"], strict=True)]
        asked = [(*pair, bare_question(*pair)) for pair in pairs]
        found = (topics.at(name) if name else topics).given(asked)
        given.update(zip(own.index, found, strict=True))
    is_listed = np.array([given[each] is not None for each in kinds.index])[kind]
    before = RowConcepts.of(log, {})
    sets = [*(given[each] or frozenset() for each in kinds.index), *before.sets]
    codes = np.where(is_listed, kind, len(kinds) + before.codes)
    # Joining makes one of the sets that are equal.
    concepts = RowConcepts.joined([RowConcepts(sets, codes)])

    if len(schools) > 1:
        log = _with_items_apart(log, curriculum, schools, school)
    keep = ~concepts.is_empty()
    if not keep.any():
        raise InputError(f"The curriculum gives every answer here {_SKIPPED}. Give other exports.")
    if left := int((~keep).sum()):
        logger.warning("Left out %d answers, which the curriculum gives %s.", left, _SKIPPED)
        log = replace(log, skipped=log.skipped | {_SKIPPED: left})
    notes = tuple(note for note in log.notes if note != BY_TITLE)
    return replace(concepts.select(keep).on(log.select(keep)), notes=notes, has_topics=True)


def _schools(log: Log, topics: Topics) -> tuple[list[str], Integers]:
    """Give each answer's school, by the log's column or else its file's folder. It may be empty."""
    if len(topics.schools) < 2:
        return [""], np.zeros(len(log), np.int64)
    names = [school_of_file(path, topics.schools) for path in log.files]
    codes = np.zeros(len(log), np.int64) if log.file is None else log.file
    if log.school is not None:
        named = [school_among(name, topics.schools) for name in log.schools]
        is_named = np.array(list(map(bool, named)))[log.school]
        codes, names = np.where(is_named, len(names) + log.school, codes), names + named
    renumbered, distinct = pd.factorize(pd.Index([name or "" for name in names]))
    return distinct.tolist(), renumbered[codes]


def _with_items_apart(
    log: Log, curriculum: Curriculum, schools: list[str], school: Integers
) -> Log:
    """Add the school to the name of an item that several have, unless the curriculum shares it."""
    has_item = log.item != NO_ITEM
    pair, keys = pd.factorize(log.item[has_item].astype(np.int64) * len(schools) + school[has_item])
    items, owners = np.divmod(keys, len(schools))
    is_shared = pd.Index(log.items).isin(curriculum.items)
    is_apart = (np.bincount(items, minlength=len(log.items)) > 1) & ~is_shared
    names = [
        log.items[item] + (f" ({schools[owner]})" if is_apart[item] and schools[owner] else "")
        for item, owner in zip(items, owners, strict=True)
    ]
    codes, distinct = pd.factorize(pd.Index(names), sort=True)
    item = log.item.copy()
    item[has_item] = codes[pair]
    return replace(log, items=tuple(distinct), item=item)
