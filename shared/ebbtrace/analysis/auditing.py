"""Whether a log can support forgetting rates and transfer, and what its rates would really show."""

from typing import Any, Unpack

import numpy as np

from ebbtrace.analysis.paper_controls import paper_controls
from ebbtrace.choices import EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.encoding import encode, gaps, has_rests
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.training.controls import judge
from ebbtrace.training.fitting import curriculum_for

_BLOCK = 3


@on_engine
def audit(
    log: LogSource,
    *,
    seed: int = 0,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> dict[str, Any]:
    """The verdict that `fit` stores, what the schedule offers, and the first paper's controls."""
    answers = read_log(log, **reading)
    model = Model.untrained(curriculum_for(answers), choose_architecture(has_rests(answers)), seed)
    logger.info("Testing forgetting and transfer on held-out learners")
    histories = encode(answers, model.curriculum, model.architecture.clock)
    verdict, schedule = judge(model, histories, seed).model_dump(), _schedule(answers)
    if answers.time is not None and not schedule["rests"]:
        verdict["forgetting"]["reasons"].append("No learner rests a day or more between answers.")
    if not schedule["isolated_blocks"]:
        verdict["transfer"]["reasons"].append(
            f"No learner practises one concept {_BLOCK} times in a row and then turns to another."
        )
    logger.info("Running the four controls")
    return {**verdict, "schedule": schedule, "controls": paper_controls(answers, seed)}


def _schedule(log: Log) -> dict[str, Any]:
    gap = gaps(log, "days")
    continues = np.diff(log.learner, prepend=-1) == 0
    starts = np.flatnonzero(~continues | (np.diff(log.concept_set, prepend=-1) != 0))
    single = np.array([len(concepts) == 1 for concepts in log.concept_sets])[log.concept_set]
    blocks = (np.diff(starts) >= _BLOCK) & single[starts[:-1]] & continues[starts[1:]]
    practice = np.ones(1) if log.intensity is None else log.intensity[log.intensity > 0]
    return {
        "rests": int((gap >= 1).sum()),
        "share_of_gaps_over_an_hour": float((gap > 1 / 24).sum() / max(continues.sum(), 1)),
        "isolated_blocks": int(blocks.sum()),
        "varied_intensity": bool(practice.max(initial=0) >= 2 * practice.min(initial=np.inf)),
    }
