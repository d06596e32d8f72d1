"""A first curriculum, drafted from one log for a person to review."""

from pathlib import PurePath
from typing import Unpack

import numpy as np
import pandas as pd

from ebbtrace.choices import LEAST_LEARNERS_IN_DRAFT, ReadOptions
from ebbtrace.curricula.names import suggested_topic, topic_key
from ebbtrace.errors import InputError
from ebbtrace.keywords import checking_keywords
from ebbtrace.logs.formats.column import JOINER
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.progress import logger

NO_TOPIC = "Review: its name gives no topic"
_WHOLE = ""


@checking_keywords
def draft_curriculum(
    log: LogSource, *, least_learners: int = LEAST_LEARNERS_IN_DRAFT, **reading: Unpack[ReadOptions]
) -> pd.DataFrame:
    """List a log's concepts and their items, with `prerequisites` left empty.

    Exports name no concepts, so their rows have a `quiz`, and the topic that its name suggests.
    A curriculum is public, and a name that few learners met could tell who they are. So names
    that fewer than `least_learners` met are left out.
    """
    log = read_log(log, **reading)
    draft = _listed(log, least_learners)
    if draft.empty:
        raise InputError(
            f"No concept was met by {least_learners} learners or more. "
            "Use a larger export, or lower --least-learners."
        )
    logger.info(
        "The draft has %d of the log's %d %s, and %d of its %d items. It will be public, so read "
        "it first.",
        *(draft["concept"].nunique(), len(log.concepts)),
        "quizzes" if all(draft["quiz"]) and not log.has_topics else "concepts",
        *(len(set(draft["item"]) - {_WHOLE}), len(log.items)),
    )
    if not any(draft["quiz"]):
        return draft.drop(columns="quiz").assign(prerequisites="")
    _warn_of_namesakes(log, set(draft["quiz"]))
    if log.has_topics:
        joined = draft.groupby(["quiz", "item"], sort=False)["concept"].agg("|".join)
        draft = pd.concat([joined.reset_index().query("quiz != ''"), draft.query("quiz == ''")])
        return draft[["quiz", "concept", "item"]].assign(prerequisites="").reset_index(drop=True)
    return _with_suggestions(draft)


def _listed(log: Log, least_learners: int) -> pd.DataFrame:
    """Tabulate each quiz, concept and item that enough learners met."""
    quiz = -1 if log.quiz is None else log.quiz
    columns = {"learner": log.learner, "quiz": quiz, "set": log.concept_set, "item": log.item}
    members = pd.Series(log.concept_sets, name="concept").explode().astype(int)
    met = pd.DataFrame(columns).drop_duplicates().join(members, on="set")

    def is_common(role: str) -> "pd.Series[bool]":
        return met.groupby(role)["learner"].transform("nunique") >= least_learners

    # The appended names are what −1 selects.
    quizzes, items = pd.Series([*log.quizzes, ""]), pd.Series([*log.items, _WHOLE])
    can_be_listed = ~items.str.contains(JOINER).to_numpy()[met["item"]]
    listed = met["item"].where(is_common("item") & can_be_listed, NO_ITEM)
    is_kept = is_common("concept") & (is_common("quiz") | quizzes.eq("").to_numpy()[met["quiz"]])
    rows = met.assign(item=listed)[is_kept][["quiz", "concept", "item"]].drop_duplicates()
    has_items = rows.groupby(["quiz", "concept"])["item"].transform("max") != NO_ITEM
    # A row for the whole quiz gives a topic to those of its items that are left out.
    is_quiz = quizzes.ne("").to_numpy()[rows["quiz"]]
    rows = rows[(rows["item"] != NO_ITEM) | ~has_items | is_quiz]
    rows = rows.sort_values(["quiz", "concept", "item"])
    names = {"quiz": quizzes, "concept": log.concepts, "item": items}
    return pd.DataFrame({role: np.array(names[role], dtype=object)[rows[role]] for role in names})


def _with_suggestions(draft: pd.DataFrame) -> pd.DataFrame:
    spelling: dict[str, str] = {}
    topics = {
        quiz: spelling.setdefault(topic_key(topic), topic)
        for quiz in draft["quiz"].unique()
        if (topic := suggested_topic(quiz))
    }
    is_open = draft["quiz"].ne("") & ~draft["quiz"].isin(topics)
    if is_open.any():
        logger.info(
            "No topic is suggested for %d of the quizzes, such as %r. The note column marks them.",
            *(draft["quiz"][is_open].nunique(), draft["quiz"][is_open].iloc[0]),
        )
    pairs = zip(draft["quiz"], draft["concept"], strict=True)
    concepts = [topics.get(quiz, concept) for quiz, concept in pairs]
    return draft.assign(concept=concepts, prerequisites="", note=np.where(is_open, NO_TOPIC, ""))


def _warn_of_namesakes(log: Log, listed: set[str]) -> None:
    """Say so if a quiz of one name was sat in two schools or folders."""
    if log.quiz is None:
        return
    places = [(log.schools, log.school), ([str(PurePath(f).parent) for f in log.files], log.file)]
    for names, codes in places:
        if codes is None:
            continue
        sat = pd.DataFrame({"quiz": log.quiz, "place": codes}).drop_duplicates()
        first: dict[str, str] = {}
        for quiz, code in zip(sat["quiz"], sat["place"], strict=True):
            name, place = log.quizzes[quiz], names[code]
            if name and name in listed and first.setdefault(name, place) != place:
                logger.warning(
                    "%r is in both %r and %r, and is drafted as one quiz. If those are two "
                    "schools, draft each by itself, and give `ebbtrace curriculum` the drafts.",
                    *(name, first[name], place),
                )
                return
