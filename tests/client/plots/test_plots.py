"""The figures hold the numbers that the other functions give, and no finding that is not one."""

import stat
import warnings
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color

import ebbtrace
from ebbtrace.model.intervals import Intervals
from ebbtrace_client.plots.lettering import Lettering
from ebbtrace_client.plots.sheet import FOUND

LEARNER = "learner 02"


def words(figure):
    texts = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
    return " ".join(text.get_text().replace("\n", " ") for text in texts)


def lines(axes, label):
    return [line for line in axes.lines if line.get_label() == label]


def claims(figure):
    """The curves and arrows that are drawn as findings."""
    curves = [line for axes in figure.axes for line in axes.lines if line.get_color() == FOUND]
    return curves + [patch for axes in figure.axes for patch in axes.patches]


def drawn(kind, *given, **options):
    return ebbtrace.plot(*given, kind=kind, **options)[kind]


@pytest.fixture(scope="module")
def varied(forgetful):
    model = replace(forgetful, vector=forgetful.vector.clone())
    rates = model.parameters["forgetting_by_concept"]
    rates.copy_(rates.new_tensor([0, 2, -2, 1]))
    return model


def test_arrows_lead_from_the_practised_concept_with_the_sizes_of_inspect(varied):
    found, (graph, ranking) = ebbtrace.inspect(varied), drawn("transfer", varied).axes
    edges = [[*map(found["concepts"].index, edge)] for edge in found["edges"]]
    assert edges
    assert [
        each.get_path().vertices[[0, -3], 1].round().tolist() for each in graph.patches
    ] == edges
    assert [*ranking.collections[0].get_offsets()[:, 0]] == [
        found["transfer"][b][a] for a, b in edges
    ]


def test_each_curve_has_its_own_concepts_rate(varied):
    found, figure = ebbtrace.inspect(varied), drawn("forgetting", varied)
    rates = dict(zip(found["concepts"], found["forgetting"], strict=True))
    assert [axes.get_title("left") for axes in figure.axes] == sorted(rates, key=rates.get)[::-1]
    for axes in figure.axes:
        days, left = lines(axes, "Fitted rate")[0].get_data()
        assert left == pytest.approx(np.exp(-rates[axes.get_title("left")] * days))


def test_one_rate_is_not_drawn_as_a_finding_for_each_concept(varied):
    alike = replace(varied, vector=varied.vector.clone())
    alike.parameters["forgetting_by_concept"].zero_()
    figure = drawn("forgetting", alike)
    assert len(figure.axes) == 1
    assert "do not tell the rates of the 4 concepts apart" in words(figure)


def test_bands_are_the_intervals_of_inspect(varied):
    assert all("has no intervals" in words(each) for each in ebbtrace.plot(varied).values())
    ends = [(0.01, 0.1), (0.02, 0.2), (0.03, 0.3), (0.04, 0.4)]
    edges = [(1, 0, (0.1, 0.2)), (3, 2, (0.3, 0.4))]
    intervals = Intervals(forgetting=ends, edges=edges, rates_differ=True)

    def band(figure):
        (axes,) = figure.axes
        days, left = axes.collections[0].get_paths()[0].vertices.T
        return sorted(-np.log(left[days == 7]) / 7)

    plots = ebbtrace.plot(varied.with_intervals(intervals), only="concept 3")
    assert band(plots["forgetting"]) == pytest.approx(ends[2])
    (bar,) = plots["transfer"].axes[1].collections[0].get_segments()
    assert [*bar[:, 0]] == [0.3, 0.4]
    alike = varied.with_intervals(intervals.model_copy(update={"rates_differ": False}))
    assert band(drawn("forgetting", alike)) == pytest.approx((0.01, 0.4))


def test_an_edge_that_may_be_luck_is_grey_and_its_interval_does_not_hide_the_sizes(varied):
    edges = [(1, 0, (0.0, 150.0)), (3, 2, (0.01, 0.1))]
    intervals = Intervals(forgetting=[(0.01, 0.1)] * 4, edges=edges, rates_differ=True)
    figure = drawn("transfer", varied.with_intervals(intervals))
    assert figure.axes[1].get_xlim()[1] < 4 * np.max(ebbtrace.inspect(varied)["transfer"])
    assert "to 150" in words(figure)
    is_blue = [same_color(arrow.get_edgecolor()[:3], FOUND) for arrow in figure.axes[0].patches]
    found = ebbtrace.inspect(varied.with_intervals(intervals))
    assert is_blue == [low > 0 for low, _ in found["edge_intervals"]]
    assert set(is_blue) == {True, False}


def test_concepts_stand_in_the_order_of_the_course_or_as_counted():
    units = ["Unit 10", "Unit 2", "Unit 1"]
    graph = drawn("transfer", ebbtrace.new_model(pd.DataFrame({"concept": units}))).axes[0]
    assert [label.get_text() for label in graph.get_yticklabels()] == units
    assert Lettering(units).in_order(range(3)) == [2, 1, 0]


def test_nothing_unlearnt_is_drawn_as_a_finding(varied, cohort):
    for figure in ebbtrace.plot(replace(varied, verdict=None)).values():
        assert not claims(figure)
        assert "Not supported by the data" in words(figure)
    new = ebbtrace.new_model(cohort.log[["concept", "item"]].drop_duplicates())
    plots = ebbtrace.plot(new, cohort.log, learner=LEARNER)
    assert all("holds nobody's data" in words(figure) for figure in plots.values())
    assert not any(claims(plots[kind]) for kind in ("transfer", "forgetting", "learner"))
    untimed = replace(
        varied, architecture=varied.architecture.model_copy(update={"clock": "answers"})
    )
    assert not drawn("forgetting", untimed).axes[0].lines
    grown = varied.including(("unseen",))
    assert any("unseen" in edge for edge in ebbtrace.inspect(grown)["edges"])
    assert not any(map(claims, ebbtrace.plot(grown, only="unseen").values()))


@pytest.mark.parametrize("without", [[], ["time"]])
def test_a_course_shows_the_chance_of_mastery_beside_the_answers(varied, cohort, without):
    log = cohort.log.drop(columns=without)
    figure, own = drawn("learner", varied, log, learner=LEARNER), log[log["learner"] == LEARNER]
    now = ebbtrace.mastery(varied, log).set_index(["learner", "concept"]).loc[LEARNER]
    assert [axes.get_title("left") for axes in figure.axes] == sorted(set(own["concept"]))
    for axes in figure.axes:
        concept = axes.get_title("left")
        assert lines(axes, "Chance")[0].get_ydata()[-1] == pytest.approx(now["chance"][concept])
        scores = own["correct"][own["concept"] == concept]
        assert [*lines(axes, "An answer")[0].get_ydata()] == [*scores]
    if not without:
        days, chance = lines(axes, "Chance")[0].get_data()
        middle = np.diff(days).argmax() + 1
        then = ebbtrace.mastery(varied, log, at=days[middle] * 86_400 - 0.0005)
        then = then.set_index(["learner", "concept"])["chance"]
        assert chance[middle] == pytest.approx(then[LEARNER, concept], abs=1e-6)


def test_calibration_scores_the_test_rows_after_the_earlier_ones(model, cohort):
    is_test = cohort.log.groupby("learner").cumcount() >= 20
    figure = drawn(
        "calibration", model, cohort.log.assign(split=np.where(is_test, "test", "train"))
    )
    forecasts = ebbtrace.predict(model, cohort.log)[is_test]
    bins = forecasts.groupby(forecasts["p"] // 0.1)[["p", "correct"]].mean()
    dots = [line.get_xydata()[0] for line in figure.axes[0].lines if line.get_marker() == "o"]
    assert np.array(dots) == pytest.approx(bins.to_numpy(), abs=1e-6)
    assert f"{is_test.sum()} answers" in figure.axes[0].get_title("left")


def test_a_large_course_is_cut_to_what_can_be_read(varied):
    large = replace(varied.including(tuple(f"c{n}" for n in range(116))), readout=None)
    large.parameters["forgetting_by_concept"][4:] += 1
    plots = ebbtrace.plot(large)
    assert len(plots["transfer"].axes[0].patches) == 20
    assert "12 of 120 concepts" in words(plots["forgetting"])


def test_names_stay_text_and_a_notebook_shows_them(varied, cohort):
    names = ["$\\frac{ $", "分数\x1b\U00013000", "long " * 40 + "a" + " name" * 40, "كسور"]
    renamed = dict(zip(varied.curriculum.concepts, names, strict=True))
    curriculum = varied.curriculum.model_copy(update={"concepts": tuple(names), "links": {}})
    odd = replace(varied, curriculum=curriculum, readout=None)
    log = cohort.log.assign(concept=cohort.log["concept"].astype(str).map(renamed), learner="$\\x$")
    before = dict(matplotlib.rcParams.copy())
    with warnings.catch_warnings(action="error", category=UserWarning):
        plots = ebbtrace.plot(odd, log[:30], learner="$\\x$")
        del plots["calibration"]
        assert plots._repr_html_().count("data:image/png;base64,iVBOR") == 3
    assert plots["transfer"].axes[0].get_yticklabels()[0].get_text() == names[0]
    assert dict(matplotlib.rcParams.copy()) == before
    assert all(figure.canvas.manager is None for figure in plots.values())


def test_shortened_names_are_told_apart():
    names = Lettering([f"{'x' * 50}{middle}{'x' * 50}" for middle in "ab"])
    assert names.label(0) != names.label(1)
    assert len(names.label(0)) <= 36


def test_the_command_keeps_a_learner_private_and_overwrites_only_by_force(
    run, model, cohort, tmp_path
):
    ebbtrace.save_model(model, "model.ebb")
    cohort.log.to_csv("log.csv", index=False)
    command = "plot", "model.ebb", "log.csv", "--learner", LEARNER, "--out", "plots", "--format=svg"
    (tmp_path / "plots").mkdir()
    (path := tmp_path / "plots" / "learner.svg").write_text("mine")
    assert "--force" in run(*command, status=2).err
    assert [each.read_text() for each in path.parent.iterdir()] == ["mine"]
    said = run(*command, "--kind", "learner", "--force", "--json")
    assert said["files"] == {"learner": "plots/learner.svg"}
    assert "<svg" in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_figure_that_could_give_a_learner_away_is_marked(model, cohort):
    publicity = type(model.publicity)(rare=frozenset(model.curriculum.concepts[:1]))
    assert not drawn("transfer", model).is_personal
    assert drawn("transfer", replace(model, publicity=publicity)).is_personal
    assert drawn("calibration", model, cohort.log[:5]).is_personal


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"log": None, "learner": LEARNER}, "Give a log"),
        ({"kind": "learner"}, "--learner"),
        ({"kind": "learner", "learner": "nobody"}, "no learners called 'nobody'"),
        ({"kind": "graph"}, "kind is one of"),
        ({"format": "gif"}, "format is one of"),
        ({"only": ["algebra"]}, "no concept 'algebra'"),
    ],
)
def test_a_mistake_is_named(model, options, said):
    log = pd.DataFrame({"learner": [LEARNER], "concept": "concept 1", "correct": 1})
    with pytest.raises(ebbtrace.InputError, match=said):
        ebbtrace.plot(model, **{"log": log} | options)
