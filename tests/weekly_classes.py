"""Invented classes that sit one quiz a week. Run this file to measure the help list on them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import ebbtrace
from ebbtrace_client.report.behind import compare, most_listed
from ebbtrace_client.report.marks import Marks

TOPICS = ["Fractions", "Decimals", "Ratio", "Angles", "Area", "Graphs", "Equations", "Averages"]
FIRST_QUIZ = pd.Timestamp("2026-03-02 09:00")
PUPILS, QUESTIONS = 28, 8


class Weekly(NamedTuple):
    log: pd.DataFrame
    truth: pd.Series
    """Each pupil's true mean chance."""


def weekly(seed, weeks, ability=0.9, knack=0.5, planted=0):
    """A class that averages 70%. The first `planted` pupils are 2 logits below its middle."""
    rng = np.random.default_rng(seed)
    own = rng.normal(0, ability, (PUPILS, 1, 1))
    own[:planted] = -2
    ease = rng.normal(0, 0.4, (weeks, 1)) + rng.normal(0, 0.7, (weeks, QUESTIONS))
    logits = own + rng.normal(0, knack, (PUPILS, weeks, 1)) + ease
    chance = expit(logits + brentq(lambda shift: expit(logits + shift).mean() - 0.7, -9, 9))
    pupil, week, question = np.indices(chance.shape).reshape(3, -1)
    names, topic = np.array([f"Pupil {n + 1:02}" for n in range(PUPILS)]), np.array(TOPICS)[week]
    columns = {
        "learner": names[pupil],
        "concept": topic,
        "item": [f"{name} {n + 1}" for name, n in zip(topic, question, strict=True)],
        "correct": (rng.random(chance.shape) < chance).ravel().astype(int),
        "time": FIRST_QUIZ + pd.to_timedelta(7 * 1440 * week + pupil, unit="min"),
    }
    return Weekly(pd.DataFrame(columns), pd.Series(chance.mean((1, 2)), names))


def compared(table):
    log = ebbtrace.read_log(table)
    return log, compare(Marks.of(log), list(range(len(log.learners))))


def listed(table):
    log, found = compared(table)
    return [log.learners[each.learner] for each in found.behind[: most_listed(len(log.learners))]]


def measured(classes, weeks, **kind):
    """Say how the list did on so many classes. To struggle is to have a true chance under 50%."""
    made = [weekly(seed, weeks, **kind) for seed in range(classes)]
    pupils = pd.concat(
        pd.DataFrame({"truth": truth, "listed": truth.index.isin(listed(log)), "class": n})
        for n, (log, truth) in enumerate(made)
    )
    sizes = pupils.groupby("class")["listed"].sum()
    return {
        "mean listed": sizes.mean(),
        "most listed": sizes.max(),
        "empty": (sizes == 0).mean(),
        "strugglers listed": pupils.query("truth < 0.5")["listed"].mean(),
        "listed above average": (pupils.query("listed")["truth"] > 0.7).mean(),
    }


if __name__ == "__main__":
    kinds = {
        "ordinary": {},
        "three planted": {"planted": 3},
        "alike": {"ability": 0, "knack": 0},
        "alike but for knacks": {"ability": 0},
        "alike but for one": {"ability": 0, "planted": 1},
    }
    rows = {
        (name, weeks): measured(200, weeks, **kind)
        for name, kind in kinds.items()
        for weeks in (1, 2, 4, 8)
    }
    print(pd.DataFrame(rows).T.round(2).to_string())
