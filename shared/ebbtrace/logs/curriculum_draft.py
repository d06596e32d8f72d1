"""A first curriculum, drafted from one log for a person to review."""

from typing import Unpack

import numpy as np
import pandas as pd

from ebbtrace.choices import LEAST_LEARNERS_IN_DRAFT, ReadOptions
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import JOINER
from ebbtrace.logs.log import NO_ITEM
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.progress import logger


def draft_curriculum(
    log: LogSource, *, least_learners: int = LEAST_LEARNERS_IN_DRAFT, **reading: Unpack[ReadOptions]
) -> pd.DataFrame:
    """List a log's concepts and their items, with `prerequisites` left empty.

    A curriculum is public, and a name that few learners met could tell who they are. So names
    that fewer than `least_learners` met are left out.
    """
    log = read_log(log, **reading)
    met = pd.DataFrame({"learner": log.learner, "set": log.concept_set, "item": log.item})
    members = pd.Series(log.concept_sets, name="concept").explode().astype(int)
    met = met.drop_duplicates().join(members, on="set")

    def is_common(role: str) -> "pd.Series[bool]":
        return met.groupby(role)["learner"].transform("nunique") >= least_learners

    # The appended name is what NO_ITEM, being −1, selects.
    items = pd.Series([*log.items, ""])
    can_be_listed = ~items.str.contains(JOINER).to_numpy()[met["item"]]
    listed = met["item"].where(is_common("item") & can_be_listed, NO_ITEM)
    pairs = met.assign(item=listed)[is_common("concept")][["concept", "item"]].drop_duplicates()
    if pairs.empty:
        raise InputError(
            f"No concept was met by {least_learners} learners or more. "
            "Use a larger export, or lower --least-learners."
        )
    has_items = pairs.groupby("concept")["item"].transform("max") != NO_ITEM
    pairs = pairs[(pairs["item"] != NO_ITEM) | ~has_items].sort_values(["concept", "item"])
    logger.info(
        "The draft has %d of the log's %d concepts, and %d of its %d items. It will be public, so "
        "read it first, and add what other schools teach.",
        *(pairs["concept"].nunique(), len(log.concepts)),
        *(len(set(pairs["item"]) - {NO_ITEM}), len(log.items)),
    )
    concepts = np.array(log.concepts, dtype=object)[pairs["concept"]]
    table = {"concept": concepts, "item": items.to_numpy()[pairs["item"]], "prerequisites": ""}
    return pd.DataFrame(table)
