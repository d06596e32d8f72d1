"""Fitting how easy a log's questions are, and how much its learners differ, to the marks alone.

Each answer is explained by the learner's other answers, pooled as `chance` pools them. So an ease
allows for who answered the question, and is calibrated for the very figure that is shown.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import optimize
from scipy.special import expit, logit

from ebbtrace.arrays import Floats, Integers, count_distinct, distinct
from ebbtrace.engine.marked import Marked
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.course import bands_of
from ebbtrace.lessons.effects import Nesting
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.model.marks import passed_on
from ebbtrace.model.model import COMMON
from ebbtrace.model.readout import HALF_TRUST, Readout, Topic, typical_of

# Prior variances of the ease of the whole log, a concept and a question, and of one already known.
_OVERALL, _CONCEPT, _QUESTION, _KNOWN = 5.0, 0.6, 0.8, 0.3
_ROUNDS, _NEWTON_STEPS, _LONGEST_STEP = 3, 3, 1.5
_SPREAD_PENALTY = 3.0
"""On the squared log of each of the two variances, over its usual value."""
_ANSWERS_FOR_SPREADS = 30_000
_FEW_QUESTIONS = 4


class _Entries(NamedTuple):
    """Each answer beside each of its concepts."""

    answer: Integers
    concept: Integers
    pair: Integers
    """The number of the entry's pair of a learner and a concept."""
    learner_of_pair: Integers

    def standings(self, correct: Floats, ease: Floats, variances: Floats) -> Floats:
        """Give how far above typical each answer's learner is, by their other answers."""
        count, typical = np.bincount(self.answer), expit(ease)
        sides = correct * (1 - typical), (1 - correct) * typical
        added = [(side / np.sqrt(count))[self.answer] for side in sides]
        own = torch.tensor(np.column_stack([np.bincount(self.pair, side) for side in added]))
        aptitude, knack = torch.tensor(1 / variances)
        passed, learner = passed_on(own, knack), torch.as_tensor(self.learner_of_pair).long()
        pooled = torch.zeros_like(passed).index_add_(0, learner, passed)[learner]
        good, bad = (passed_on(aptitude + pooled - passed, knack) + own).numpy().T
        found = np.log((good[self.pair] - added[0]) / (bad[self.pair] - added[1]))
        return np.asarray(np.bincount(self.answer, found) / count)


def fit_eases(start: Chances, log: Log) -> Readout:
    """Fit a readout to a log without study. It leans to that of `start`, as far as that goes."""
    answers, names, known = start.encode(log), start.model.curriculum.concepts, start.readout
    centre, entries = answers.ease, _entries(answers, log, len(log))
    if not known.concepts:
        centre = np.full(len(log), logit((log.correct.sum() + 1) / (len(log) + 2)))
    question, nesting = _questions(answers, log, names, known)
    effect = np.zeros(len(nesting.group))
    standing: Floats = np.zeros(len(log))
    variances = np.array([known.aptitude_variance, known.knack_variance])
    for round_number in range(_ROUNDS):
        if round_number == 1:
            variances = _variances(answers, log, centre + effect[question], variances)
        if round_number:
            standing = entries.standings(log.correct, centre + effect[question], variances)
        for _ in range(_NEWTON_STEPS):
            chance = expit(centre + effect[question] + standing)
            slope = np.bincount(question, log.correct - chance)
            curvature = np.bincount(question, chance * (1 - chance)).astype(float)
            wanted = nesting.posterior(slope + curvature * effect, curvature)
            effect += (wanted - effect).clip(-_LONGEST_STEP, _LONGEST_STEP)
    found = _readout(known, names, log, answers._replace(ease=centre + effect[question]), entries)
    spreads = dict(zip(("aptitude_variance", "knack_variance"), variances.tolist(), strict=True))
    return found.model_copy(update=spreads)


def _questions(
    answers: Marked, log: Log, names: tuple[str, ...], known: Readout
) -> tuple[Integers, Nesting]:
    """Number each answer's pair of an item and a set of concepts, and give their priors."""
    sets = np.int64(len(log.concept_sets))
    question, keys = pd.factorize((log.item - NO_ITEM) * sets + log.concept_set)
    item, group = np.divmod(keys, sets)
    # Answers without an item have only their concepts' ease.
    of_item = np.array([0, *(_KNOWN if name in known.items else _QUESTION for name in log.items)])
    of_concept = np.array([_KNOWN if name in known.concepts else _CONCEPT for name in names])
    overall = _KNOWN if known.concepts else _OVERALL
    return question, Nesting(group, overall, answers.mean_by_activity(of_concept), of_item[item])


def _entries(answers: Marked, log: Log, most: int) -> _Entries:
    first = answers._replace(activity=answers.activity[:most], correct=answers.correct[:most])
    answer, concept = first.entries()
    span = concept.max() + 1
    pair, keys = pd.factorize(log.learner[answer] * np.int64(span) + concept)
    return _Entries(answer, concept, pair, keys // span)


def _variances(answers: Marked, log: Log, ease: Floats, usual: Floats) -> Floats:
    """Find the variances of aptitude and knack under which answers best forecast each other."""
    most = _ANSWERS_FOR_SPREADS
    entries, correct, ease = _entries(answers, log, most), log.correct[:most], ease[:most]

    def loss(logs: Floats) -> float:
        found = ease + entries.standings(correct, ease, usual * np.exp(logs))
        return float(
            (np.logaddexp(0, found) - correct * found).sum() + _SPREAD_PENALTY * logs @ logs
        )

    best = optimize.minimize(loss, np.zeros(2), bounds=[(-3, 2)] * 2, tol=1e-6)
    return np.asarray(usual * np.exp(best.x))


def _shareable(entries: _Entries, log: Log, concepts: int) -> tuple[Integers, Integers]:
    """Leave out a concept's rare items, if they are few beside the others.

    A bundle drops rare items, and a mean that included one would give it away again.
    """
    item, learner = log.item[entries.answer] - NO_ITEM, log.learner[entries.answer]
    is_rare = (count_distinct(item, learner, len(log.items) + 1) < COMMON)[item] & (item > 0)
    has_others = np.bincount(entries.concept[~is_rare], minlength=concepts) > 0
    is_exposed = count_distinct(entries.concept[is_rare], learner[is_rare], concepts) < COMMON
    kept = ~(is_rare & (has_others & is_exposed)[entries.concept])
    return entries.answer[kept], entries.concept[kept]


def _readout(
    known: Readout, names: tuple[str, ...], log: Log, answers: Marked, entries: _Entries
) -> Readout:
    """Split each answer's ease between its concepts and its item, and describe each concept."""
    answer, concept = _shareable(entries, log, len(names))
    counts = np.bincount(concept, minlength=len(names))
    by_concept = np.bincount(concept, answers.ease[answer], len(names)) / counts.clip(min=1)
    shared = answers.mean_by_activity(by_concept)[log.concept_set]
    item = log.item - NO_ITEM
    by_item = np.bincount(item, answers.ease - shared) / np.bincount(item).clip(min=1)
    by_item[0] = 0
    ease, item = (shared + by_item[item])[answer], item[answer]
    information = np.bincount(concept, expit(ease) * expit(-ease), len(names))
    questions = count_distinct(concept[item > 0], item[item > 0], len(names))

    # Where few concepts have a second question, the spread of questions is taken to be 1.
    squares, freedom = (by_item[distinct(item)] ** 2).sum(), (questions - 1).clip(min=0).sum()
    needed = HALF_TRUST * (squares + _FEW_QUESTIONS) / (freedom + _FEW_QUESTIONS)

    topics = dict(known.concepts)
    own = np.split(ease[np.argsort(concept, kind="stable")], counts.cumsum()[:-1])
    for place in np.flatnonzero(counts):
        before = topics.get(names[place])
        # Where the answers have no items, the ODE was trained on just such questions.
        trust = questions[place] / (questions[place] + needed) if questions[place] else 1
        topics[names[place]] = Topic(
            ease=by_concept[place],
            bands=bands_of(own[place]),
            doubt=1 / (1 / (before.doubt if before else _CONCEPT) + information[place]),
            trust=trust,
        )
    typical = typical_of(topics.values())
    items = known.items | dict(zip(log.items, by_item[1:].tolist(), strict=True))
    return known.model_copy(update={"concepts": topics, "typical": typical, "items": items})
