import json

import numpy as np
import pytest

import ebbtrace
from ebbtrace.training.metrics import score
from ebbtrace_simulations.baselines import comparison, contenders
from ebbtrace_simulations.baselines.contenders import BY_DEFAULT, CONTENDERS, Trained
from ebbtrace_simulations.baselines.significance import holm


@pytest.fixture(scope="module")
def table(cohort):
    is_test = cohort.log["learner"].isin(cohort.log["learner"].unique()[:15])
    return cohort.log.assign(split=np.where(is_test, "test", "train"))


@pytest.fixture(scope="module")
def result(table):
    return ebbtrace.compare(table)


def test_every_model_is_scored_on_the_held_out_answers(result, table):
    assert list(result["models"]) == list(BY_DEFAULT)
    assert result["test"] == {"learners": 15, "answers": sum(table["split"] == "test")}
    assert len({row["log_loss"] for row in result["models"].values()}) == len(BY_DEFAULT)
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_the_ode_is_the_one_that_fit_gives(result, table):
    model = ebbtrace.fit(table[table["split"] == "train"])
    expected = ebbtrace.evaluate(model, table[table["split"] == "test"])
    lesson = expected.pop("next_lesson")
    assert result["next_lesson"]["log_loss"] == pytest.approx(lesson["log_loss"])
    assert {key: result["models"]["ode"][key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("test", ["delong_auc", "bootstrap_auc", "bootstrap_log_loss"])
def test_differences_are_the_odes_figure_less_the_others(result, test):
    figure, (ours, *others) = test.split("_", 1)[1], result["models"].values()
    found = [tests[test] for tests in result["against_ode"].values()]
    expected = [ours[figure] - other[figure] for other in others]
    assert [row["difference"] for row in found] == pytest.approx(expected, abs=1e-6)
    assert [row["p_holm"] for row in found] == holm([row["p"] for row in found])


@pytest.mark.parametrize("by", ["learner", "turn", None])
def test_training_never_sees_a_held_out_answer(table, monkeypatch, by):
    if by == "turn":
        table = table.assign(
            split=np.where(table.groupby("learner").cumcount() < 20, "train", "test")
        )
    seen = []

    def by_turn(log):
        return 1 / (2 + np.arange(len(log)) - np.searchsorted(log.learner, log.learner))

    def spy(log, seed, device):
        seen.append(log.row)
        return Trained(by_turn, 0.0, {})

    monkeypatch.setitem(comparison.CONTENDERS, "spy", spy)
    found = ebbtrace.compare(table if by else table.drop(columns="split"), models="spy")
    log = ebbtrace.read_log(table)
    unseen = ~np.isin(log.row, seen[0])
    if by:
        assert np.array_equal(unseen, log.is_test)
    else:
        assert len(set(log.learner[unseen]) - set(log.learner[~unseen])) == len(log.learners) // 5
    expected = score(log.correct[unseen], by_turn(log)[unseen])
    assert {key: found["models"]["spy"][key] for key in expected} == expected
    assert found["against_ode"] == {}


def test_the_command_prints_tables_or_json(run, table, result):
    table.rename(columns={"concept": "unit"}).to_csv("log.csv", index=False)
    command = ("compare", "log.csv", "--column", "concept=unit", "--models")
    printed = run(*command, "ode, BKT").out
    assert f"{result['models']['bkt']['auc']:.4f}" in printed
    assert f"{result['against_ode']['bkt']['bootstrap_auc']['low']:+.4f} to" in printed
    found = run(*command, "bkt", "--models", "best-lr,bkt", "--json")
    assert list(found["models"]) == ["bkt", "best-lr"]


def test_a_tiny_log_gets_scores_but_no_verdict(run, tmp_path):
    (tmp_path / "log.csv").write_text("learner,concept,correct\nx,a,1\ny,b,0\nz,c,1\n")
    command = ("compare", "log.csv", "--models", "ode,bkt,best-lr")
    found = run(*command, "--json")
    assert found["models"]["ode"]["auc"] is None
    assert set(found["against_ode"]["bkt"].values()) == {None}
    assert "too few" in run(*command).out


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [("--models", "ode,akt", "'akt'"), ("--models", "", "best-lr"), ("--device", "x", "cpu")],
)
def test_mistakes_are_named_before_the_log_is_read(run, option, value, advice):
    assert advice in run("compare", "missing.csv", option, value, status=2).err


def test_help_names_every_model(run):
    words = "".join(run("compare", "--help").out.split())
    assert ",".join(CONTENDERS) in words


def test_the_command_cross_validates(run, cohort):
    cohort.log.to_csv("log.csv", index=False)
    command = ("compare", "log.csv", "--models", "bkt", "--split", "question", "--folds", "2")
    row, printed = run(*command, "--json")["models"]["bkt"], run(*command).out
    assert sum(fold["answers"] for fold in row["by_fold"]) == row["answers"] == len(cohort.log)
    assert "by question, in 2 folds" in printed
    assert f"{row['by_fold'][1]['auc']:.4f}" in printed


def test_the_lessons_of_all_folds_are_scored_together(cohort, model, monkeypatch):
    monkeypatch.setattr(contenders, "fit", lambda log, **_: model)
    found = ebbtrace.compare(cohort.log, models="ode", folds=2)["next_lesson"]
    expected = ebbtrace.evaluate(model, cohort.log)["next_lesson"]
    assert found["answers"] == expected["answers"]
    assert found["log_loss"] == pytest.approx(expected["log_loss"])


def test_new_questions_are_forecast_as_predict_does(cohort):
    log = cohort.log[:600]
    log = log.assign(split=np.where(log["item"].cat.codes % 4, "train", "test"))
    expected = ebbtrace.evaluate(ebbtrace.fit(log), log)["log_loss"]
    found = ebbtrace.compare(log, models="ode")["models"]["ode"]["log_loss"]
    assert found == pytest.approx(expected)


def test_a_comparison_shows_as_a_table(result):
    assert [line.split()[0] for line in repr(result).splitlines()] == ["model", *BY_DEFAULT]
    assert f"<td>{result['models']['bkt']['auc']:.4f}</td>" in result._repr_html_()


def test_a_constant_forecast_scores_a_half_across_folds_and_the_tests_agree(cohort):
    class TrainingMean:
        def fit(self, log):
            self.mean = log["correct"].mean()

        def predict(self, log):
            return np.full(len(log), self.mean)

    found = ebbtrace.compare(
        cohort.log[:1200], models=["ode", TrainingMean()], split="question", folds=3
    )
    ours, tests = found["models"]["ode"], found["against_ode"]["TrainingMean"]
    assert found["models"]["TrainingMean"]["auc"] == 0.5
    assert ours["auc"] == pytest.approx(np.mean([fold["auc"] for fold in ours["by_fold"]]))
    for test in ("delong_auc", "bootstrap_auc"):
        assert tests[test]["difference"] == pytest.approx(ours["auc"] - 0.5)
