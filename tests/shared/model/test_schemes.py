import numpy as np
import pytest
import torch

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.schemes import SCHEMES
from ebbtrace.model.step import initial_state, rest
from problems import random_histories, random_model, tables_of


def vector(*values):
    return torch.tensor(values, dtype=torch.float64)


def advance(name, start, acquisition, decay, duration, step):
    keep, add = SCHEMES[name].affine(acquisition, decay, step, round(duration / step))
    return keep * start + add


def solution(start, acquisition, decay, duration):
    settled = acquisition / (acquisition + decay)
    return settled + (start - settled) * torch.exp(-(acquisition + decay) * duration)


PROBLEM = (vector(0.1, 0.9), vector(0.5, 0.05), vector(0.05, 0.7), 2.0)


@pytest.mark.parametrize(("name", "order"), [("semi-implicit", 1), ("rk4", 4)])
def test_order_of_convergence(name, order):
    steps = [2.0**-n for n in range(3, 7)]
    errors = [(advance(name, *PROBLEM, step) - solution(*PROBLEM)).norm() for step in steps]
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] == pytest.approx(order, abs=0.05)


@pytest.mark.parametrize("step", [2.0, 0.25, 2.0**-10])
def test_the_exact_scheme_has_no_error_at_any_step(step):
    assert (advance("exact", *PROBLEM, step) - solution(*PROBLEM)).norm() < 1e-12


def test_the_semi_implicit_scheme_settles_where_the_ode_does():
    # The paper's equation 15, which lacks the factor (1 − k), would settle at 10.
    settled = advance("semi-implicit", vector(0), vector(0.5), vector(0.05), 200, step=1)
    assert settled.item() == pytest.approx(0.5 / 0.55)


@pytest.mark.parametrize(
    ("step", "rk4_error", "rk4_escapes", "semi_implicit_error"),
    [
        (0.25, 4.1e-11, False, 1.3e-3),
        (1, 1.1e-8, False, 4.9e-3),
        (2, 1.7e10, True, 9.8e-3),
        (5, 3.3e14, True, 2.3e-2),
        (30, 2.8e5, True, 1.1e-1),
    ],
)
def test_table_1_of_the_paper(step, rk4_error, rk4_escapes, semi_implicit_error):
    rest = (vector(0.6, 0.55), vector(0, 0), vector(0.05, 2.0), 30)
    for name, printed, escapes in (
        ("rk4", rk4_error, rk4_escapes),
        ("semi-implicit", semi_implicit_error, False),
    ):
        mastery = advance(name, *rest, step)
        # The table has two digits.
        assert (mastery - solution(*rest)).abs().max().item() == pytest.approx(printed, rel=0.045)
        assert bool(((mastery < 0) | (mastery > 1)).any()) == escapes


def test_rest_is_continuous_in_the_gap_and_close_to_the_ode():
    model = random_model(Architecture())
    tables = tables_of(model, random_histories())
    gaps = vector(5 - 1e-12, 5, 5 + 1e-12)
    first = torch.zeros(3, dtype=int)
    known = initial_state(tables, first)._replace(level=vector(1))
    kept = rest(known, gaps, first, tables, model.architecture).level
    assert (kept - kept[0]).abs().max() < 1e-11
    torch.testing.assert_close(-kept[0].log() / 5, tables.forgetting[0], rtol=0.005, atol=0)


def test_rk4_practice_stays_near_the_exact_one_at_any_rate():
    acquisition, decay = torch.logspace(-3, 4, 200).double(), torch.tensor(0.01).double()
    found, exact = (SCHEMES[name].practise(acquisition, decay) for name in ("rk4", "exact"))
    torch.testing.assert_close(found, exact, rtol=0, atol=0.01)
