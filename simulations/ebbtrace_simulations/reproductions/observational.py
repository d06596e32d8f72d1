"""Generated logs in place of Junyi 2015, which the first paper used and we could not obtain."""

from ebbtrace_simulations.cohorts.generator import Cohort, generate_cohort

_ANSWERS = 104
CONCEPTS = 39


def stand_in(learners: int, concepts: int, seed: int) -> Cohort:
    return generate_cohort(
        learners, concepts, _ANSWERS, seed=seed, kind="plain", schedule="observational"
    )


def stand_in_note(learners: int, concepts: int, seeds: int) -> str:
    return (
        f"The paper used Junyi, which we could not obtain. Ours is the mean ± sd over {seeds} "
        f"generated observational cohorts: {concepts} concepts, {learners:,} learners, and "
        f"{_ANSWERS} answers each. In them transfer is weak and hard concepts are slow to learn. "
        "The figures depend on those choices, so agreement with the paper does not confirm it."
    )
