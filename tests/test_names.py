"""A name is matched in the same way wherever it is met."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import ebbtrace


def retyped(log):
    return log.assign(concept=log["concept"].str.upper() + ".")


def test_a_later_log_is_matched_to_the_model(model, cohort):
    typed = retyped(cohort.log)
    for verb in (ebbtrace.predict, ebbtrace.mastery):
        pd.testing.assert_frame_equal(verb(model, typed), verb(model, cohort.log))
    assert ebbtrace.tune(model, typed[:200]).curriculum == model.curriculum


def test_a_log_is_matched_to_its_curriculum(cohort):
    table = pd.DataFrame({"concept": cohort.concepts})
    model = ebbtrace.fit(retyped(cohort.log[:200]), curriculum=table, epochs=1)
    assert model.curriculum.concepts == tuple(cohort.concepts)


def test_ids_that_passed_through_floats_match_and_unknown_items_are_counted(model, cohort, run):
    ids = {item: str(n) for n, item in enumerate(model.curriculum.items)}
    floats = tuple(f"{id_}.0" for id_ in ids.values())
    stored = replace(model, curriculum=model.curriculum.with_items(floats))
    found = ebbtrace.predict(stored, cohort.log.assign(item=cohort.log["item"].map(ids)))
    np.testing.assert_array_equal(found["p"], ebbtrace.predict(model, cohort.log)["p"])
    ebbtrace.save_model(stored, "m.ebb")
    cohort.log.to_csv("log.csv")
    assert (
        f"not know {len(ids)} of the log's {len(ids)} items"
        in run("evaluate", "m.ebb", "log.csv").err
    )


def test_forecasts_line_up_with_a_filtered_frame(model, cohort):
    log = cohort.log[cohort.log.index % 3 > 0].sample(frac=1, random_state=0)
    forecasts = ebbtrace.predict(model, log)
    assert log.assign(p=forecasts.p)["p"].tolist() == forecasts["p"].tolist()
    assert forecasts["correct"].equals(log["correct"].astype(float))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_verbs_work_whatever_torch_is_set_to(mode, model, cohort, tmp_path):
    log = cohort.log[:300]
    expected = ebbtrace.tune(model, log).vector
    with mode():
        ebbtrace.save_model(model, tmp_path / "m.ebb")
        loaded = ebbtrace.load_model(tmp_path / "m.ebb")
        torch.testing.assert_close(ebbtrace.tune(loaded, log).vector, expected)
        assert ebbtrace.inspect(ebbtrace.fit(log, epochs=1))["concepts"]
        assert len(ebbtrace.mastery(loaded, log))
