"""Random models and histories on which every runtime must hold the guarantees of `chance`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from devices import ARCHITECTURES, DAY, NOW
from ebbtrace.model.readout import BANDS, Readout, Topic, Weights
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace_client.device.personal import PRIOR_WIDTHS
from ebbtrace_client.device.runtime.ebbtrace_device import STUDY, Answer
from problems import random_model

CONCEPTS = ("c0", "c1", "c2", "c3", "new")
ITEMS = ("q0", "q1", "q2", "q3", "unknown", None)
SCORES = (0, 0.3, 0.8, 1)


def wild_model(seed):
    """Far from any fit. By turns it has each clock, each verdict and no readout."""
    rng, architecture = np.random.default_rng(seed), [*ARCHITECTURES.values()][seed % 3]
    model = random_model(architecture, len(CONCEPTS) - 1, seed, torch.float32, spread=0.7)
    model.parameters["cross_transfer"].add_(4)
    forgetting, transfer = (Support(supported=seed % n != 1, reasons=[]) for n in (4, 5))

    def topic():
        ease, offset, *bands = rng.normal(0, 1.5, 2 + BANDS).tolist()
        return Topic(ease=ease, bands=bands, doubt=rng.exponential(0.5), offset=offset)

    readout = Readout(
        concepts={name: topic() for name in model.curriculum.concepts},
        typical=topic(),
        items={name: rng.normal(0, 2) for name in model.curriculum.items},
        aptitude_variance=rng.lognormal(),
        knack_variance=rng.lognormal(-1),
        weights=Weights(**{name: rng.lognormal(-0.5) for name in Weights.model_fields}),
    )
    return replace(
        model,
        verdict=Verdict(forgetting=forgetting, transfer=transfer),
        readout=readout if seed % 7 else None,
        common_items=frozenset(model.curriculum.items),
    )


class Trial(NamedTuple):
    """Histories, each with a time at which to read it, and what must hold between the readings."""

    cases: list
    rising: list
    """Runs of cases along which no figure may fall."""
    alike: list

    def check(self, figures, rounding):
        """`figures` has the chance, the mastery and `stuck` for each case and each of CONCEPTS."""
        figures = np.asarray(figures, dtype=float)
        assert figures.shape == (len(self.cases), len(CONCEPTS), 3)
        assert ((figures >= 0) & (figures <= 1)).all()
        for run in self.rising:
            steps = np.diff(figures[run, :, :2], axis=0)
            assert steps.min() >= -rounding, [self.cases[case] for case in run]
        for one, other in self.alike:
            np.testing.assert_allclose(figures[one], figures[other], rtol=0, atol=rounding)
        # Figures that never moved would pass all of the above.
        assert (
            np.mean([np.ptp(figures[run, :, 0], axis=0).max() > 1e-3 for run in self.rising]) > 0.5
        )


def trial(seed, histories):
    rng, found = np.random.default_rng(seed), Trial([], [], [])

    def case(answers, time):
        found.cases.append((answers, time))
        return len(found.cases) - 1

    def answer(time, skill):
        concepts = tuple(
            sorted(map(str, rng.choice(CONCEPTS, rng.choice([1, 1, 2]), replace=False)))
        )
        score = [float(rng.random() < skill), rng.random(), STUDY][rng.choice(3, p=[0.7, 0.2, 0.1])]
        return Answer(
            ITEMS[rng.integers(len(ITEMS))], concepts, score, time, rng.choice([0, 1.0]).item()
        )

    def rest():
        return float(rng.choice([0, 0, 40, 3000, DAY, 40 * DAY]))

    for _ in range(histories):
        # This first row only makes the unknown concept one that is shown.
        past, time, skill = [Answer(None, ("new",), STUDY, NOW, 1)], NOW, rng.random()
        for _ in range(rng.choice([0, 1, 3, 25])):
            past.append(answer(time := time + rest(), skill))
        last = answer(time := time + rest(), skill)
        wrong, *better = (case([*past, last._replace(correct=y)], time) for y in SCORES)
        found.rising.extend([[wrong, *better], [wrong, case(past, time), better[-1]]])
        found.rising.append([case(past, time + days * DAY) for days in (900, 9, 0.3, 0.1, 0)])

        turn = rng.integers(len(past))
        regraded = (
            [*past[:turn], past[turn]._replace(correct=y), *past[turn + 1 :]] for y in SCORES
        )
        found.rising.append([case(answers, time + DAY) for answers in regraded])

        quiz = [answer(time, skill) for _ in range(6)]
        shuffled = [quiz[place] for place in rng.permutation(len(quiz))]
        found.alike.append([case(past + each, time) for each in (quiz, shuffled)])
    return found


def personal_trial(seed, histories):
    """Yield answers on some of CONCEPTS, personal values far from any fit, and a later time."""
    rng = np.random.default_rng(seed)
    for _ in range(histories):
        practised = rng.choice(CONCEPTS, rng.integers(1, 5), replace=False).tolist()
        count, skill = rng.choice([1, 2, 8, 30]), rng.choice([0, 0.5, 1])
        rests = rng.choice([0, 40, DAY, 9 * DAY][: rng.choice([2, 4])], count)
        answers = []
        for time in (NOW + rests.cumsum()).tolist():
            concepts = tuple(sorted(set(rng.choice(practised, rng.choice([1, 1, 2])).tolist())))
            scores = [float(rng.random() < skill), skill * rng.random(), STUDY]
            score, item = scores[rng.choice(3, p=[0.8, 0.1, 0.1])], ITEMS[rng.integers(len(ITEMS))]
            answers.append(Answer(item, concepts, score, time if rng.random() < 0.9 else None, 1))
        personal = {name: rng.normal(0, 2 * width) for name, width in PRIOR_WIDTHS.items()}
        yield answers, personal, time + 3 * DAY
