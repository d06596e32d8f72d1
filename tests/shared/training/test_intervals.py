from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import ebbtrace
from ebbtrace.engine.encoding import encode
from ebbtrace.model.file import from_bytes, to_bytes
from ebbtrace.model.model import Privacy
from ebbtrace.model.transfer import transfer_between, unit_transfer
from ebbtrace.model.verdict import Support
from ebbtrace.training import uncertainty
from ebbtrace.training.objective import Prior

KEYS = "forgetting_interval", "edge_intervals", "rates_differ"


@pytest.fixture(scope="module")
def designed():
    return ebbtrace.generate_cohort(600, 6, seed=100, kind="plain")


@pytest.fixture(scope="module")
def fitted(designed):
    return ebbtrace.fit(designed.log)


@pytest.fixture(scope="module")
def again(designed, fitted):
    """Find the intervals of a variant of the fitted model, without another fit."""
    histories = encode(ebbtrace.read_log(designed.log), fitted.curriculum, "days")
    prior = Prior.default(fitted, histories.learners_by_item(len(fitted.curriculum.items)))
    return lambda model: model.with_intervals(uncertainty.intervals_of(model, histories, prior, 0))


def printed(run, model):
    ebbtrace.save_model(model, "model.ebb")
    return " ".join(run("inspect", "model.ebb").out.split())


def test_narrow_intervals_hold_the_fitted_rates_and_most_true_ones(designed, fitted):
    found = ebbtrace.inspect(fitted)
    sources, targets = np.array([[*map(designed.concepts.index, e)] for e in found["edges"]]).T
    low, high = np.array(found["forgetting_interval"] + found["edge_intervals"]).T
    shown = np.r_[found["forgetting"], np.array(found["transfer"])[targets, sources]]
    true = np.r_[designed.forgetting, designed.transfer[targets, sources]]
    assert ((low < shown) & (shown < high)).all()
    assert ((low < true) & (true < high)).mean() > 0.6
    assert 1.3 < np.median(high / low) < 2
    assert (found["rates_differ"], found["intervals_note"]) == (True, None)


def test_a_sample_of_the_learners_gives_the_widths_of_all(fitted, again, monkeypatch):
    whole = np.diff(np.log(again(fitted).intervals.forgetting))
    monkeypatch.setattr(uncertainty, "_MOST_LEARNERS", 300)
    sampled = np.diff(np.log(again(fitted).intervals.forgetting))
    assert np.median(sampled / whole) == pytest.approx(1, abs=0.15)


def test_a_tightened_prior_does_not_narrow_the_intervals(designed, fitted):
    histories = encode(ebbtrace.read_log(designed.log), fitted.curriculum, "days")
    # Centred on the fit, a prior has no pull, and could act only through its curvature.
    usual = Prior.default(fitted, histories.learners_by_item(len(fitted.curriculum.items)))
    loose, tight = (
        uncertainty.intervals_of(fitted, histories, Prior(fitted.vector, times * usual.penalty), 0)
        for times in (1, 1000)
    )
    assert tight == loose


def test_no_number_of_learners_makes_a_rate_certain():
    nothing = torch.zeros(1)
    [(low, high)] = uncertainty._bounds(nothing, nothing, nothing, 0, torch.tensor(False))
    assert low < 0.96
    assert high > 1.04


def test_transfer_between_two_concepts_is_the_matrix_s(fitted):
    targets, sources = torch.tensor([[1, 0, 5], [0, 3, 2]])
    own = {n: v for n, v in fitted.parameters.items() if v.shape[:1] in ((), (6,))}
    rows = ({n: v[at] if v.ndim else v for n, v in own.items()} for at in (targets, sources))
    assert torch.allclose(transfer_between(*rows), unit_transfer(fitted)[targets, sources])


def test_the_file_and_the_command_have_the_intervals(fitted, run):
    found, text = ebbtrace.inspect(fitted), printed(run, fitted)
    stored = run("inspect", "model.ebb", "--json")
    assert [stored[key] for key in KEYS] == [found[key] for key in KEYS]
    for low, high in found["forgetting_interval"] + found["edge_intervals"]:
        assert f"{low:.4f}-{high:.4f}" in text
    assert "told apart" not in text


def test_intervals_of_other_concepts_are_damage(fitted, model):
    with pytest.raises(ebbtrace.InputError, match="damaged"):
        from_bytes(to_bytes(model.with_intervals(fitted.intervals)), "model.ebb")


def test_rates_that_are_nearly_alike_are_not_told_apart(fitted, again, run):
    alike = replace(fitted, vector=fitted.vector.clone())
    alike.parameters["forgetting_by_concept"].mul_(0.05)
    alike = again(alike)
    assert ebbtrace.inspect(alike)["rates_differ"] is False
    assert "cannot be told apart" in printed(run, alike)


def test_unsupported_rates_do_not_look_like_findings(fitted, again, run):
    doubt = Support(supported=False, reasons=["It does not beat its controls."])
    verdict = fitted.verdict.model_copy(update={"forgetting": doubt, "transfer": doubt})
    doubted = again(replace(fitted, verdict=verdict))
    found, text = ebbtrace.inspect(doubted), printed(run, doubted)
    assert [low for low, _ in found["forgetting_interval"]] == [0] * 6
    assert (found["edge_intervals"], found["rates_differ"]) == ([], False)
    assert text.count("unknown") == 6
    # Transfer that was not found might be there all the same.
    assert (np.array(found["forgetting_interval"]) > again(fitted).intervals.forgetting)[:, 1].all()
    assert "cannot be told apart" in text


def test_intervals_do_not_pass_to_a_model_made_from_another(designed, fitted, run):
    private = replace(fitted, privacy=Privacy(kind="private", epsilon=1, delta=1e-5))
    for made in (
        ebbtrace.tune(fitted, designed.log[:160]),
        ebbtrace.new_model(pd.DataFrame({"concept": designed.concepts}), from_=fitted),
        fitted.redacted(),
        fitted.including(("another",)),
        private,
    ):
        found = ebbtrace.inspect(made)
        assert [found[key] for key in KEYS] == [None] * 3
        assert b"intervals" not in to_bytes(made)
        assert found["intervals_note"] in printed(run, made)
    assert "noise" in ebbtrace.inspect(private)["intervals_note"]


def test_a_few_learners_give_no_intervals(model):
    found = ebbtrace.inspect(model)
    assert found["forgetting_interval"] is None
    assert "100 learners" in found["intervals_note"]
