"""From three schools' exports to one curriculum, and how each school is then read by it."""

import logging
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import ebbtrace
import school_exports as made
from ebbtrace.curricula.file import read_curriculum
from ebbtrace.curricula.names import suggested_topic
from ebbtrace.federation.invitation import Invitation
from ebbtrace.logs.matching import spelt_as
from ebbtrace.logs.topics import Topics
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.file import from_bytes, to_bytes
from ebbtrace.model.model import Model
from ebbtrace.training.fitting import with_curriculum
from ebbtrace_client.school import node
from log_files import answers, frame

QUIZ_8 = "M7-Quiz 8-grades"
QUIZZES = {
    "North": ["M7-Quiz 3 - Fractions-grades", QUIZ_8],
    "South": ["Y7-Wk2 fractions test-grades", QUIZ_8],
    "East": ["7X-Fraction quiz-grades", "7X-Angles-grades"],
}
DRAFTS = [f"{school}.csv" for school in QUIZZES]
CREATE = "server create fed --address localhost:8443 --school North --school South --school East"


def export(school, quiz, day=9, pupils=10):
    sat = made.attempts([f"Pupil {school}{n}" for n in range(pupils)], f"2026-03-{day:02}")
    Path(school).mkdir(exist_ok=True)
    Path(school, f"{quiz}.csv").write_text(made.exported("moodle", sat))


def table(path="all.csv"):
    return pd.read_csv(path, dtype="str", keep_default_na=False)


def topics(log):
    return {(item.split(":")[0], concept) for _, concept, item, _ in answers(log)}


@pytest.fixture(scope="module")
def district_files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home := tmp_path_factory.mktemp("district"))
        for school, quizzes in QUIZZES.items():
            for day, quiz in enumerate(quizzes, 1):
                export(school, quiz, day)
            ebbtrace.draft_curriculum(school).to_csv(f"{school}.csv", index=False)
        merged = ebbtrace.merge_curricula(DRAFTS)
    merged.loc[merged["quiz"] == QUIZ_8, "concept"] = ["Angles", "Ratios"]
    merged.to_csv(home / "all.csv", index=False)
    return {path.relative_to(home): path.read_bytes() for path in home.rglob("*.csv")}


@pytest.fixture
def shell(run, district_files):
    """The command, beside each school's exports and draft, and the reviewed `all.csv`."""
    for path, content in district_files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    return lambda line, status=0: run(*line.split(), status=status)


@pytest.mark.parametrize(
    ("topic", "quizzes"),
    [
        ("Fractions", "Quiz 3 - Fractions;Wk2 fractions test;Fractions quiz;M7-Fractions-grades"),
        ("Fractions", "03_fractions;Maths: Fractions (retake);Test on fractions;2.1 Fractions"),
        ("Two-step equations", "Year 7 Maths-Quiz 3 - Two-step equations-grades"),
        ("Unit fractions", "Unit 4 Unit fractions check"),
        ("Number bonds to 10", "Number bonds to 10 quiz 2026-03-04"),
        ("3D shapes", "HW5 3D shapes"),
        (None, "Quiz 8;M7-Quiz 8-grades;Week 3 test B;End of term exam;Maths test 2;Q1;7;Quiz two"),
    ],
)
def test_a_name_suggests_its_topic(topic, quizzes):
    assert {suggested_topic(quiz) for quiz in quizzes.split(";")} == {topic}


@pytest.mark.parametrize("sources", [" ".join(DRAFTS), " ".join(QUIZZES)])
def test_each_schools_quiz_has_one_row_and_namesakes_stay_apart(shell, sources):
    assert f"review 'North: {QUIZ_8}', 'South: " in shell(f"curriculum {sources} --out c.csv").err
    merged = table("c.csv")
    assert merged[["school", "concept"]].to_numpy().tolist() == [
        ["East", "Angles"],
        ["North", f"{QUIZ_8} (North)"],
        ["South", f"{QUIZ_8} (South)"],
        *([school, "Fractions"] for school in sorted(QUIZZES)),
    ]
    assert merged["note"].ne("").tolist() == [True] * 3 + [False] * 3
    assert merged["questions"][1] == "|".join(f"{QUIZ_8}: Q. {n}" for n in (1, 2, 3))
    assert read_curriculum(merged).items == ()
    assert "topics are quizzes' names" in shell(f"{CREATE} --curriculum c.csv").err


def test_a_school_is_read_by_its_own_rows_without_an_option(shell):
    assert shell(f"{CREATE} --curriculum all.csv").err == ""
    export("South", "M7-Quiz 9-grades")
    for school, concepts, outside in [
        ("North", ["Angles", "Fractions"], 0),
        ("South", ["Fractions", "M7-Quiz 9-grades", "Ratios"], 30),
    ]:
        shell(f"school join {school}-home fed/invitation.json --name {school}")
        found = shell(f"school check {school}-home {school} --json")
        assert (found["concepts"], found["answers_outside_curriculum"]) == (concepts, outside)
    # The school's name decides, and not its folder's. Its own table adds to the invitation's.
    Path("more.csv").write_text("school,quiz,concept\nNorth,Quiz 9,Angles\nSouth,Quiz 9,Ratios")
    found = shell("school check North-home South --concepts more.csv --json")
    assert (found["concepts"], found["answers"]) == (["Angles"], 60)


def test_a_schools_copy_of_the_model_has_no_other_schools_rows(shell, monkeypatch):
    def deliver(invitation, key, gatekeeper, *_):
        plan = SimpleNamespace(run="run", rounds_done=1000, terms=invitation.terms)
        gatekeeper._on_ending(plan, Model.untrained(invitation.curriculum, Architecture(), 0), None)
        raise ebbtrace.InputError("Enough.")

    monkeypatch.setattr(node, "serve", deliver)
    shell(f"{CREATE} --curriculum all.csv")
    shell("school join home fed/invitation.json --name South")
    shell("school run home South", status=2)
    curriculum = ebbtrace.load_model("home/shared.ebb").curriculum
    assert Topics.of(curriculum).given([(QUIZ_8, "", "")]) == [{"Ratios"}]


def test_the_rows_are_part_of_what_the_schools_agree_to(shell):
    shell(f"{CREATE} --curriculum all.csv")
    path = Path("fed/invitation.json")
    agreed = read_curriculum(table()[::-1]).model_dump(exclude={"stated"})
    assert agreed == Invitation.read(path).curriculum.model_dump()
    path.write_text(path.read_text().replace(QUIZ_8, "Another"))
    assert "has been edited" in shell(f"school join a {path} --name North", status=2).err


def test_a_pooled_log_has_each_schools_own_questions_and_topics(shell):
    log, curriculum = with_curriculum(ebbtrace.read_log(list(QUIZZES)), "all.csv")
    links = {item: own for item, own in curriculum.links.items() if item.startswith(QUIZ_8)}
    assert links == {
        f"{QUIZ_8}: Q. {n} ({school})": (topic,)
        for n in (1, 2, 3)
        for school, topic in (("North", "Angles"), ("South", "Ratios"))
    }
    assert log.concepts == ("Angles", "Fractions", "Ratios")


@pytest.mark.parametrize(
    "read",
    [
        lambda folder: ebbtrace.read_log(folder, concepts="all.csv"),
        lambda folder: spelt_as(ebbtrace.read_log(folder), read_curriculum("all.csv")),
    ],
    ids=["--concepts", "--curriculum"],
)
def test_a_disputed_quiz_goes_by_the_folders_name_or_is_asked_about(shell, read):
    assert (QUIZ_8, "Ratios") in topics(read("South"))
    assert read(Path("East").rename("undisputed")).concepts == ("Angles", "Fractions")
    with pytest.raises(ebbtrace.InputError, match="Whose answers are these"):
        read(Path("South").rename("exports"))


def test_a_model_reads_exports_by_its_rows_unless_a_table_is_given(shell):
    model = Model.untrained(read_curriculum("all.csv").for_school("South"), Architecture(), 0)
    curriculum = from_bytes(to_bytes(model), "model").curriculum
    folder = Path("South").rename("exports")
    assert spelt_as(ebbtrace.read_log(folder), curriculum).concepts == ("Fractions", "Ratios")
    own = ebbtrace.read_log(folder, concepts=pd.DataFrame({"quiz": [QUIZ_8], "concept": "Area"}))
    assert (QUIZ_8, "Area") in topics(spelt_as(own, curriculum))


def test_one_question_can_have_another_topic_and_a_quiz_can_be_left_out(shell):
    reviewed = table().replace("Fractions", "(skip)")
    reviewed.loc[len(reviewed)] = ["North", "Quiz 8", "Area", "", "", "Q. 2", ""]
    log = with_curriculum(ebbtrace.read_log("North"), reviewed)[0]
    assert [each[1] for each in answers(log)] == ["Angles", "Area", "Angles"] * 10
    assert log.skipped["the topic (skip)"] == 30


def test_questions_are_shared_only_when_someone_says_so(shell):
    shared = ebbtrace.merge_curricula(DRAFTS, shared_questions=True)
    assert (len(shared), set(shared["school"]), len(read_curriculum(shared).items)) == (5, {""}, 15)
    reviewed = table()
    reviewed.loc[1, "school"] = ""
    with pytest.raises(ebbtrace.InputError, match="South's own here, and every school's on row 1"):
        read_curriculum(reviewed)
    assert read_curriculum(reviewed.drop(index=2)).links == {
        f"{QUIZ_8}: Q. {n}": ("Angles",) for n in (1, 2, 3)
    }


def test_an_extension_keeps_every_cell_and_adds_only_what_is_new(shell):
    reviewed = table().rename(columns={"concept": "Topic"}).assign(**{"Checked by": "'=Jo"})
    reviewed.loc[1, "prerequisites"] = "Fractions"
    reviewed.to_csv("all.csv", index=False)
    export("North", "M7-Quiz 9 - ratio-grades")
    export("North", "M7-Fractons-grades", day=10)
    shell("curriculum North South.csv --extend all.csv --out c.csv")
    assert Path("c.csv").read_text().startswith(Path("all.csv").read_text())
    assert table("c.csv")[6:][["school", "Topic", "note"]].to_numpy().tolist() == [
        ["North", "Fractons", "Review: is this Fractions?"],
        ["North", "Ratios", ""],
    ]
    Path("North").rename("exports")
    assert "--school" in shell("curriculum exports --extend c.csv --out d.csv", status=2).err
    shell("curriculum exports --school north --extend c.csv --out d.csv")
    assert Path("d.csv").read_text() == Path("c.csv").read_text()


def test_extending_everyones_rows_says_what_it_took_for_the_same_quiz(shell):
    said = shell("curriculum South.csv --extend North.csv --out c.csv").err
    assert f"lists '{QUIZ_8}' for every school" in said
    assert table("c.csv")["school"].tolist() == [""] * 6 + ["South"]


def test_a_new_question_in_everyones_quiz_is_shared_too():
    old = pd.DataFrame({"quiz": ["Wk1"], "concept": "Sums", "questions": "Wk1: Q. 1"})
    draft = pd.DataFrame({"quiz": "Wk1", "concept": "Wk1", "item": ["Wk1: Q. 1", "Wk1: Q. 2"]})
    extended = ebbtrace.merge_curricula([draft], extend=old, shared_questions=True)
    assert extended["item"].tolist() == ["", "Wk1: Q. 2"]
    assert read_curriculum(extended).links == dict.fromkeys(draft["item"], ("Sums",))


def test_drafts_without_a_quiz_column_keep_their_namesakes_apart():
    draft = pd.DataFrame({"concept": ["Quiz 8"], "item": "Quiz 8: Q. 1"})
    merged = ebbtrace.merge_curricula({"A": draft, "B": draft})
    assert read_curriculum(merged).concepts == ("Quiz 8 (A)", "Quiz 8 (B)")


def test_a_draft_serves_as_a_table_of_concepts_and_as_a_curriculum(shell):
    export("North", "Catch-up for Ada", pupils=1)
    shell("curriculum North --out draft.csv")
    assert "Ada" not in Path("draft.csv").read_text()
    shell("curriculum North --least-learners 1 --out concepts.csv")
    edited = table("concepts.csv").assign(concept=lambda rows: rows["item"].str[-4:])
    assert ebbtrace.read_log("North", concepts=edited).concepts == ("Q. 1", "Q. 2", "Q. 3")
    log, curriculum = with_curriculum(ebbtrace.read_log("North"), "concepts.csv")
    assert log.concepts == curriculum.concepts == ("Catch-up for Ada", "Fractions", QUIZ_8)
    merged = ebbtrace.merge_curricula({"North": edited})
    again = with_curriculum(ebbtrace.read_log("North"), merged)[0]
    assert answers(again) == answers(ebbtrace.read_log("North", concepts=edited))


def test_a_question_that_is_too_rare_to_list_keeps_its_quizs_topic():
    log = frame(learner=["a", "b", "a"], item=["q1", "q1", "q2"], quiz="Sums test")
    log = log.drop(columns="concept")
    draft = ebbtrace.draft_curriculum(log, least_learners=2)
    assert draft["item"].tolist() == ["", "q1"]
    assert with_curriculum(ebbtrace.read_log(log), draft)[0].concepts == ("Sums",)


def test_logs_that_name_their_concepts_merge_with_their_prerequisites():
    north = pd.DataFrame({"concept": ["Sums", "Signs"], "item": ["q1", "q2"]})
    south = frame(concept=["sums", "Art"], item=["q2", ""])
    drafts = {"North": north.assign(prerequisites=["", "Sums"]), "South": south}
    merged = ebbtrace.merge_curricula(drafts, least_learners=1)
    curriculum = read_curriculum(merged)
    assert (curriculum.concepts, curriculum.items) == (("Art", "Signs", "Sums"), ())
    assert curriculum.prerequisites == (("Signs", "Sums"),)
    log = with_curriculum(ebbtrace.read_log(south.assign(school="South")), merged)[0]
    assert log.concepts == ("Art", "Sums")


def test_drafting_two_schools_files_as_one_log_is_remarked_on(shell, caplog):
    with caplog.at_level(logging.WARNING):
        ebbtrace.draft_curriculum(["North", "South"])
    assert f"'{QUIZ_8}' is in both 'North' and 'South'" in caplog.text


def pasted():
    south = Path("South.csv").read_text().replace(f",{QUIZ_8},", ",Ratios,")
    return Path("North.csv").read_text() + south


def reviewed_with(old, new):
    return lambda: Path("all.csv").read_text().replace(old, new)


@pytest.mark.parametrize(
    ("content", "sign"),
    [
        (lambda: Path("East.csv").read_text(), "names quizzes and no schools"),
        (pasted, f"'{QUIZ_8}: Q. 1' is on '{QUIZ_8}' in row 5 and on 'Ratios' in row 9"),
        (lambda: "concept,item\nSums,Quiz 8: Q. 1\nArt,Quiz 8: Q. 1", "on 'Sums' in row 2"),
        (lambda: "concept,item\nQuiz 8,Quiz 8: Q. 1", "quizzes' names: 'Quiz 8'"),
        (lambda: "concept,item\nM7-Sums-grades,q1", "quizzes' names: 'M7-Sums-grades'"),
        (reviewed_with("Ratios", "angle"), "may be one: 'Angles / angle'"),
        (reviewed_with("Ratios", "Anglles"), "may be one: 'Angles / Anglles'"),
        (lambda: "school,quiz,concept\nNorth,a,Sums\nSouth,b,Art", "no topic at 'North', 'South'"),
        (reviewed_with("East,", "North,"), "no row is for 'East'"),
    ],
)
def test_the_coordinator_is_told_what_looks_unmerged(shell, content, sign):
    Path("c.csv").write_text(content())
    assert sign in shell(f"{CREATE} --curriculum c.csv").err


def test_a_generated_curriculum_raises_no_doubt(shell):
    log = ebbtrace.generate_cohort(learners=20, concepts=12, answers=30).log
    ebbtrace.draft_curriculum(log, least_learners=1).to_csv("c.csv", index=False)
    assert "unmerged" not in shell(f"{CREATE} --curriculum c.csv").err


def test_a_school_that_is_no_member_stops_the_coordinator(shell):
    Path("c.csv").write_text(reviewed_with("North,", "north,")().replace("East,", "Est,"))
    assert "row 2: 'Est' is not one of" in shell(f"{CREATE} --curriculum c.csv", status=2).err
    assert not Path("fed").exists()
