"""The folder's table of topics, which the teacher edits and `weekly` only adds to."""

import csv
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ebbtrace.arrays import distinct
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log
from ebbtrace.logs.topics import (
    SKIP,
    TopicRow,
    Topics,
    bare_question,
    names_of,
    own_topic,
    quiz_key,
)
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.names import as_listed
from ebbtrace.progress import logger
from ebbtrace_client.weekly import appending

_NAME = re.compile(r"(?i)topics\.(csv|xlsx|xls|ods|tsv|txt)")
_SECOND_DOWNLOAD = re.compile(r" ?\(\d+\)$")
_Asked = tuple[str, str, str]
"""A quiz, one of its items, and that item's bare question."""


class TopicsTable:
    """Rows are added to topics.csv. A table that she saved in another form is read before it."""

    def __init__(self, folder: Path, curriculum: Curriculum | None) -> None:
        found = sorted(path for path in folder.iterdir() if _NAME.fullmatch(path.name))
        self.path = next((p for p in found if p.suffix.lower() == ".csv"), folder / "topics.csv")
        others = [path for path in found if path != self.path]
        if others[1:]:
            raise InputError(
                f"{folder} has both {others[0].name} and {others[1].name}. Keep the one you edit."
            )
        if others:
            logger.info(
                "Topics come from %s. Quizzes that it lacks are listed in %s.",
                *(others[0].name, self.path.name),
            )
        self.files = others + [self.path] * (self.path in found)
        self._concepts = curriculum.concepts if curriculum else ()
        self._tables = [self._read(path) for path in self.files]
        self._shared = Topics.of(curriculum) if curriculum else Topics("", [])
        placements = curriculum.placements if curriculum else ()
        self._skipped = sorted({i for row in placements if not row.concepts for i in row.items})

    def topics(self) -> Topics:
        return _one_behind_another([*self._tables, self._shared])

    def add_new_quizzes(self, log: Log) -> list[str]:
        """Give a row to each quiz that has none, and name those. `log` was read with `topics`."""
        own, rows, hidden = _one_behind_another(self._tables), list[TopicRow](), dict[str, str]()
        for quiz, asked in _questions(log).items():
            (topic,) = own.given([(quiz, "", "")])
            if topic is None and not any(table.has_row_for(quiz) for table in self._tables):
                rows += self._rows_for(quiz, asked, own, log)
            elif topic == frozenset([own_topic(quiz)]) and not as_listed(topic, self._concepts):
                theirs = frozenset[str]().union(*filter(None, self._shared.given(asked)))
                hidden |= {own_topic(quiz): "|".join(sorted(theirs))} if theirs else {}
        self._point_out_idle_rows(_questions(log))
        if hidden:
            logger.warning(
                "The model has a topic for %d of the quizzes that go by their own name, such as "
                "%r for %r. To take the model's, delete their rows from %s.",
                *(len(hidden), hidden[min(hidden)], min(hidden), self.files[0].name),
            )
        if rows := list(dict.fromkeys(rows)):
            self._add(rows)
        return list(dict.fromkeys(row.quiz for row in rows))

    def _point_out_idle_rows(self, questions: dict[str, list[_Asked]]) -> None:
        """Name the rows that fit nothing, as after a slip. What is skipped is not in the log."""
        called = defaultdict[str, list[_Asked]](list)
        for quiz, asked in questions.items():
            for name in names_of(quiz):
                called[name] += asked
        for table in self._tables:
            for row in table.rows:
                is_idle = row.quiz and row.concepts and SKIP not in map(str.lower, row.concepts)
                own = called[quiz_key(row.quiz)]
                if is_idle and not any(Topics("", [row]).given(own)):
                    hint = ", ".join(repr(bare[:40]) for _, _, bare in own[:12])
                    logger.warning(
                        "The row for %r in %s fits nothing. %s",
                        *(f"{row.quiz} {row.item}".strip(), Path(table.source).name),
                        f"That quiz has {hint}." if own else "No answers here are of that quiz.",
                    )

    def _read(self, path: Path) -> Topics:
        try:
            return Topics.read(path, self._concepts)
        except InputError as error:
            raise InputError(
                f"{error} Nothing was changed. Mend {path.name}, or delete it to begin a new one."
            ) from error

    def _rows_for(self, quiz: str, asked: list[_Asked], own: Topics, log: Log) -> list[TopicRow]:
        """Write down what the quiz was just read as: its usual topic, and any exceptions."""
        topic, first = own_topic(quiz), _SECOND_DOWNLOAD.sub("", quiz)
        name = first if own_topic(first) == topic else quiz
        spelling = as_listed([topic], log.concepts) | as_listed([topic], self._concepts)
        fallback = frozenset([spelling.get(topic, topic)])
        unlisted = [
            each for each, hers in zip(asked, own.given(asked), strict=True) if hers is None
        ]
        topics = [each or fallback for each in self._shared.given(unlisted)]
        usual = Counter(topics or [fallback]).most_common(1)[0][0]
        pairs = zip(unlisted, topics, strict=True)
        others = [TopicRow(name, bare, each) for (_, _, bare), each in pairs if each != usual]
        # What the model leaves out is not in the log, and the quiz's row would bring it back.
        absent = [(quiz, item, item) for item in self._skipped]
        answers = zip(self._skipped, own.given(absent), self._shared.given(absent), strict=True)
        others += [
            TopicRow(name, item, frozenset([SKIP]))
            for item, hers, theirs in answers
            if hers is None and theirs == frozenset()
        ]
        return [TopicRow(name, "", usual), *(row for row in others if row.item)]

    def _add(self, rows: list[TopicRow]) -> None:
        cells = [(quiz, item, "|".join(sorted(concepts))) for quiz, item, concepts in rows]
        try:
            if self.path.exists():
                filled = (zip(("quiz", "item", "concept"), row, strict=True) for row in cells)
                appending.append(
                    self.path, [{k: cell for k, cell in row if cell} for row in filled]
                )
            else:
                appending.begin(self.path, [("quiz", "question", "topic"), *cells])
        except OSError as error:
            problem = f"It cannot be written ({error.strerror}). If it is open, close it."
        except (UnicodeError, csv.Error):
            problem = "Its format cannot hold their names. Save it as CSV UTF-8."
        except InputError:
            problem = "It needs a column each for quiz, question and topic."
        else:
            topics = list(dict.fromkeys(repr(topic) for _, item, topic in cells if not item))
            listed = ", ".join(topics[:8]) + (" and more" if topics[8:] else "")
            logger.info("New in %s, where you may change each topic: %s.", self.path.name, listed)
            return
        logger.warning(
            "New quizzes are on the pages, but were not added to %s. %s", self.path.name, problem
        )


def _one_behind_another(tables: list[Topics]) -> Topics:
    """Chain the tables. The front has no rows, so the reader never asks why they list nothing."""
    behind = None
    for table in reversed(tables):
        behind = replace(table, behind=behind) if behind else table
    return Topics("the table of topics", [], behind)


def _questions(log: Log) -> dict[str, list[_Asked]]:
    """List each quiz's questions, with the quizzes in the order in which they were first sat."""
    if log.quiz is None:
        return {}
    found, items = defaultdict[int, list[_Asked]](list), ("", *log.items)
    for key in distinct(log.quiz.astype(np.int64) * len(items) + log.item + 1).tolist():
        code, place = divmod(key, len(items))
        if quiz := log.quizzes[code]:
            found[code].append((quiz, items[place], bare_question(quiz, items[place])))
    first = np.full(len(log.quizzes), np.inf)
    if (when := log.file if log.time is None else log.time) is not None:
        np.minimum.at(first, log.quiz, when)
    return {log.quizzes[code]: found[code] for code in sorted(found, key=lambda code: first[code])}
