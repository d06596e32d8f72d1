import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score

import ebbtrace
from ebbtrace import KnowledgeTracer


def test_cross_validation_gives_the_scores_of_fit_and_evaluate(cohort):
    log, folds = cohort.log.sample(frac=1, random_state=0), GroupKFold(2)
    marked = log.assign(split=np.where(log.index % 2, "train", "test"))
    tracer, groups = KnowledgeTracer(epochs=1), log["learner"]
    found = cross_val_score(
        tracer, marked, log["correct"], groups=groups, cv=folds, scoring="roc_auc"
    )
    training, test = next(folds.split(log, groups=groups))
    model = ebbtrace.fit(log.iloc[training], epochs=1)
    assert found[0] == pytest.approx(ebbtrace.evaluate(model, log.iloc[test])["auc"])


def test_a_grid_search_tries_each_setting_and_a_clone_starts_afresh(cohort):
    log = cohort.log.rename(columns={"concept": "unit"})
    tracer = KnowledgeTracer(epochs=1, columns={"concept": "unit"})
    search = GridSearchCV(tracer, {"epochs": [1, 2]}, cv=GroupKFold(2), scoring="neg_log_loss")
    search.fit(log, log["correct"], groups=log["learner"])
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert np.array_equal(search.predict(log), search.predict_proba(log)[:, 1] > 0.5)
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(log)


def test_it_is_an_honest_model_for_compare(cohort):
    found = ebbtrace.compare(cohort.log, models=KnowledgeTracer(epochs=1), split="question")
    assert found["models"]["KnowledgeTracer"]["log_loss"] < np.log(2)


def test_rows_that_are_not_one_answer_each_are_refused(cohort):
    with pytest.raises(ebbtrace.InputError, match="1,800 in 1,801 rows"):
        KnowledgeTracer().fit(pd.concat([cohort.log, cohort.log[:1].assign(correct=None)]))
    with pytest.raises(ebbtrace.InputError, match="another concept"):
        KnowledgeTracer().fit(pd.concat([cohort.log, cohort.log[:1].assign(concept="more")]))
    with pytest.raises(ebbtrace.InputError, match="DataFrame"):
        KnowledgeTracer().fit(cohort.log.to_numpy())
