from dataclasses import replace

import pytest
import torch

import ebbtrace
from ebbtrace.engine.encoding import encode
from ebbtrace.model.model import Privacy
from ebbtrace.training import tuning_prior
from ebbtrace.training.objective import Prior


@pytest.mark.parametrize(("error", "least", "most"), [(0, 0, 0.1), (1, 0.4, 1.5)])
def test_a_small_school_moves_items_as_far_as_the_shared_model_is_wrong(
    cohort, model, error, least, most
):
    shared = replace(
        model, vector=model.vector.clone(), privacy=Privacy(kind="private", epsilon=1, delta=1e-5)
    )
    difficulties = shared.parameters["item_difficulty"]
    difficulties += error * torch.randn(
        len(difficulties), generator=torch.Generator().manual_seed(0)
    )
    histories = encode(ebbtrace.read_log(cohort.log), shared.curriculum, "days")
    default = Prior.default(shared, histories.learners_by_item(len(difficulties)))
    prior = tuning_prior._for_items_alone(shared, histories, default)
    variance = 0.5 / shared.layout.unpack(prior.penalty)["item_difficulty"]
    assert ((least < variance) & (variance < most)).all()
