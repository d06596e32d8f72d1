import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ebbtrace.errors import InputError
from ebbtrace_simulations.reproductions.identification import (
    NoGainError,
    Practice,
    Rates,
    Rest,
    recover,
)


def observed(concepts, seed=0):
    """True rates, and what a general-purpose solver shows of them."""
    rng = np.random.default_rng(seed)
    transfer = rng.uniform(0.005, 0.05, (concepts, concepts)) + 0.4 * np.eye(concepts)
    truth = Rates(rng.uniform(0.02, 0.3, concepts), rng.uniform(0.3, 2, concepts), transfer)

    def velocity(_, mastery, practice):
        acquisition = transfer @ (1 - np.exp(-truth.gain * practice))
        return acquisition * (1 - mastery) - truth.forgetting * mastery

    def after(duration, practice):
        precise = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-15}
        return solve_ivp(velocity, (0, duration), start, args=(practice,), **precise).y[:, -1]

    def practised(intensity):
        blocks = np.diag(intensity)
        seen = [after(1, block) for block in blocks]
        slopes = [velocity(1, *pair) for pair in zip(seen, blocks, strict=True)]
        return Practice(intensity, np.transpose(seen), np.transpose(slopes))

    start, light = rng.uniform(0.2, 0.7, concepts), rng.uniform(0.3, 1, concepts)
    heavy = light * rng.uniform(2, 4, concepts)
    return truth, Rest(start, after(4, 0), 4), practised(light), practised(heavy)


@pytest.mark.parametrize("concepts", [1, 2, 5, 50])
@pytest.mark.parametrize("seed", range(3))
def test_recovery_is_exact(concepts, seed):
    truth, *seen = observed(concepts, seed)
    for found, true in zip(recover(*seen), truth, strict=True):
        np.testing.assert_allclose(found, true, rtol=1e-10, atol=0)


def with_responses(slow, fast):
    """One concept that never forgets, practised at intensities 1 and 2."""
    half = np.full((1, 1), 0.5)
    light, heavy = (Practice(np.array([p]), half, half * a) for p, a in ((1, slow), (2, fast)))
    return Rest(half[0], half[0], 1), light, heavy


@pytest.mark.parametrize(("slow", "fast"), [(1, 0.9), (1, 1), (1, 2), (1, 2.5), (0, 1), (-1, -1.5)])
def test_a_ratio_outside_its_range_is_refused(slow, fast):
    with pytest.raises(NoGainError, match=r"Concept 0 .* inside \(1, r\)"):
        recover(*with_responses(slow, fast))


@pytest.mark.parametrize("ratio", [1 + 1e-6, 1.5, 2 - 1e-6])
def test_any_ratio_inside_the_range_has_its_gain(ratio):
    # At r = 2 the ratio is 1 + exp(−α).
    assert recover(*with_responses(1, ratio)).gain == pytest.approx(-np.log(ratio - 1), rel=1e-8)


def test_observations_that_the_theorem_does_not_cover_are_refused():
    _, rest, light, heavy = observed(2)
    for seen, cause in (
        ((rest._replace(duration=0), light, heavy), "positive length"),
        ((rest, light, light), "One intensity"),
        ((rest, heavy, light), "lighter first"),
        ((rest._replace(after=np.zeros(2)), light, heavy), "between 0 and 1"),
        ((rest, light._replace(mastery=np.ones((2, 2))), heavy), "between 0 and 1"),
        ((rest, light, heavy._replace(velocity=np.full((2, 2), np.nan))), "missing"),
        ((rest, light, observed(3)[3]), "shapes"),
    ):
        with pytest.raises(InputError, match=cause):
            recover(*seen)
