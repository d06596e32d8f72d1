"""What is passed on, a class's table or a bundle, gives away no child from elsewhere."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import ebbtrace
from ebbtrace.model.file import from_bytes, to_bytes
from ebbtrace.model.model import Privacy
from ebbtrace.model.publicity import Publicity
from ebbtrace.training.counting import publicity_after, publicity_of
from ebbtrace.training.fitting import curriculum_for
from stored_samples import FORMAT_1, FORMAT_2

SECRET = "Ada's catch-up"


def quiz(concept, learners, class_="7B", correct=None):
    rows = [(f"{class_} {n}", q) for n in range(learners) for q in range(4)]
    return pd.DataFrame(
        {
            "learner": [learner for learner, _ in rows],
            "class": class_,
            "concept": concept,
            "item": [f"{concept} {q}" for _, q in rows],
            "correct": [n % 3 % 2 for n in range(len(rows))] if correct is None else correct,
        }
    )


def files_of(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(scope="module")
def log():
    # One of Ada's answers is to a common item, which links that to her concept.
    ada = quiz(SECRET, 1).replace({"item": {f"{SECRET} 3": "Sums 0"}})
    parts = quiz("Sums", 3, "7A"), quiz("Sums", 7), quiz("Angles", 10), quiz("Maps", 9), ada
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def school(log, forgetful):
    fitted = replace(ebbtrace.fit(log, epochs=1), verdict=forgetful.verdict)
    fitted.parameters["cross_transfer"].fill_(-3)
    return fitted


@pytest.fixture(scope="module")
def listed(log):
    six = log[log["learner"] < "7B 3"].query("concept != @SECRET")
    names = pd.DataFrame({"concept": ["Angles", "Maps", "Sums", "Unmet"]})
    return ebbtrace.fit(six, curriculum=names.assign(prerequisites=["Sums", "", "", ""]), epochs=1)


def test_a_class_is_told_only_of_what_it_met(school, log, run):
    ebbtrace.save_model(school, "m.ebb")
    # Items that the model does not know bring a warning that quotes one of its own.
    log.assign(item="new " + log["item"]).to_csv("log.csv", index=False)
    for command, out in (("mastery", "7a.csv"), ("report", "7a.html")):
        said = run(command, "m.ebb", "log.csv", "--class", "7A", "--out", out).err
        assert "its own are like" in said
        assert "catch-up" not in said
        assert not any(name in Path(out).read_text() for name in ("catch-up", "Angles", "Maps"))
    assert set(pd.read_csv("7a.csv")["concept"]) == {"Sums"}

    whole = ebbtrace.mastery(school, log)
    wanted = whole[(whole["class"] == "7A") & (whole["concept"] == "Sums")].reset_index(drop=True)
    for source in (log, log[log["class"] == "7A"]):
        table = ebbtrace.mastery(school, source, class_="7A")
        pd.testing.assert_frame_equal(table, wanted)
        assert (table.attrs["concepts"], whole.attrs["concepts"]) == (1, 4)


def test_a_curriculums_concepts_stay_public_through_tuning_and_no_others(listed, log):
    tuned = from_bytes(to_bytes(ebbtrace.tune(listed, log)), "tuned")
    table = ebbtrace.mastery(tuned, log, class_="7A")
    assert SECRET in tuned.curriculum.concepts
    assert set(table["concept"]) == set(listed.curriculum.concepts)
    assert tuned.redacted().curriculum.concepts == listed.curriculum.concepts
    assert tuned.redacted().readout.concepts.keys() == {"Angles", "Sums"}


def test_a_bundle_holds_nothing_of_a_rare_concept(school, log, tmp_path, caplog):
    facts = ebbtrace.export(school, tmp_path / "one")
    assert (facts["concepts"], facts["concepts_left_out"]) == (2, 2)
    assert [record.getMessage()[:24] for record in caplog.records] == ["This model is un-noised:"]
    assert b"catch-up" not in b"".join(files_of(tmp_path / "one").values())
    assert b"catch-up" not in to_bytes(school.redacted())

    # Nor her values, by themselves or within a mean, even where the name is listed.
    topics = school.readout.concepts | {SECRET: school.readout.concepts["Sums"]}
    typical = school.readout.typical.model_copy(update={"ease": 3.0})
    readout = school.readout.model_copy(update={"concepts": topics, "typical": typical})
    other = replace(school, vector=school.vector.clone(), readout=readout)
    for name, block in other.layout.blocks.items():
        if block.kind in ("concept", "factor"):
            other.parameters[name][other.curriculum.concepts.index(SECRET)] += 1
    for publicity in (school.publicity, school.publicity.listing([SECRET])):
        one, two = (replace(each, publicity=publicity).redacted() for each in (school, other))
        assert to_bytes(one) == to_bytes(two)
    assert SECRET in one.curriculum.concepts


def test_a_class_of_six_is_told_to_list_its_concepts(listed, log, run):
    ebbtrace.save_model(ebbtrace.fit(quiz("Sums", 6), epochs=1), "six.ebb")
    assert "--curriculum" in run("export", "six.ebb", "--out", "bundle", status=2).err
    assert not Path("bundle").exists()
    ebbtrace.save_model(listed, "listed.ebb")
    facts = run("export", "listed.ebb", "--out", "bundle", "--json")
    assert (facts["concepts"], facts["concepts_made_typical"]) == (4, 4)


def test_a_private_bundle_keeps_no_graph_of_the_one_before_and_warns_of_nothing(
    school, tmp_path, caplog
):
    ebbtrace.export(school, tmp_path)
    caplog.clear()
    ebbtrace.export(FORMAT_2 / "models" / "private.ebb", tmp_path, force=True)
    manifest = json.loads((tmp_path / "manifest.json").read_text())["content"]
    assert {path.stem for path in tmp_path.glob("*.onnx")} == manifest["graphs"].keys()
    assert not caplog.records


def test_answers_are_counted_before_study_and_each_concept_of_a_question():
    parts = [quiz(name, 12, correct="study") for name in ("Video", "Answered by one")]
    log = pd.concat([*parts, quiz("Answered by one", 1), quiz("A|B", 5), quiz("B", 5, "7A")])
    log = ebbtrace.read_log(log.drop(columns="item"))
    found = publicity_of(log, curriculum_for(log))
    assert found == Publicity(common={"Video", "B"}, rare={"Answered by one", "A"})


def test_tuning_keeps_a_common_name_but_not_values_that_one_of_many_moved(school):
    log = ebbtrace.read_log(pd.concat([quiz("Maps", 10), quiz("Sums", 1), quiz("New", 9)]))
    tuned = replace(school.including(log.concepts), publicity=publicity_after(school, log))
    assert tuned.redacted().curriculum.concepts == ("Angles", "Maps", "Sums")
    assert tuned.redacted().readout.concepts.keys() == {"Angles", "Maps"}


@pytest.mark.parametrize("samples", [FORMAT_1, FORMAT_2], ids=["1", "2"])
def test_a_stored_model_is_public_as_far_as_its_file_shows(samples):
    own, private = (
        ebbtrace.load_model(samples / "models" / f"{name}.ebb") for name in ("default", "private")
    )
    log = quiz("concept 2", 1)
    assert set(ebbtrace.mastery(own, log, class_="7B")["concept"]) == {"concept 2"}
    assert len(ebbtrace.mastery(private, log, class_="7B")) == 4
    assert own.redacted().curriculum.concepts == own.curriculum.concepts

    # A log of ten can show that a concept is rare. A smaller one can only add rare ones.
    for learners, rare in ((10, {"concept 2", SECRET}), (9, {SECRET})):
        later = ebbtrace.read_log(pd.concat([quiz("concept 1", learners), log, quiz(SECRET, 1)]))
        assert publicity_after(own, later).rare == rare


def test_export_names_the_concepts_that_were_never_counted(tmp_path, caplog):
    ebbtrace.export(FORMAT_2 / "models" / "small.ebb", tmp_path)
    assert "names 'concept 1', 'concept 2', 'concept 3', 'concept 4', but" in caplog.text


def test_a_simulation_lists_no_name_that_only_its_log_has(log):
    model = ebbtrace.simulate(log, schools=2, rounds=1).model
    assert model.privacy == Privacy()
    assert not model.publicity.listed
    assert SECRET in model.publicity.rare
