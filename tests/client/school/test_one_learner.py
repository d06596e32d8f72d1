"""One more learner in a school's file stops the school, or moves its vector by at most the clip.

Every file goes through `ebbtrace school run`, as far as the moment when it would connect.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import school_exports as made
from ebbtrace.cli.main import main
from ebbtrace.federation.invitation import private_pem
from ebbtrace.federation.messages import RefusedError
from ebbtrace.federation.rounds.mechanism import gaussian_noise
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.training import controls
from ebbtrace_client.school import node
from log_files import workbook

TAUGHT = ("Fractions", "Géométrie", "1", *(f"Topic {n}" for n in range(1, 18)))
ITEMS = tuple(sorted(f"q{n}" for n in range(25)))
CURRICULUM = Curriculum(concepts=tuple(sorted(("Algebra", *TAUGHT))), items=ITEMS)
CLIP = 1 + 1e-5


def pupils(names, each, seed):
    rng, count = np.random.default_rng(seed), len(names) * each
    concepts = rng.choice(TAUGHT, count, p=[0.2, 0.2, 0.09] + [0.03] * 17)
    hours = pd.to_timedelta(rng.integers(1, 48, (len(names), each)).cumsum(1).ravel(), "h")
    columns = {
        "learner": np.repeat(names, each),
        "concept": concepts,
        "item": [f"q{n}" for n in rng.integers(30, size=count)],
        "correct": rng.choice(["0", "1", "1"], count),
        "time": (pd.Timestamp("2026-01-14 09:00") + hours).astype(str),
        "order": (10**6 * seed + np.arange(count)).astype(str),
    }
    return pd.DataFrame(columns).astype(object)


SCHOOL = pupils([f"pupil {n}" for n in range(40)], 8, seed=0)
NEWCOMER = pupils(["newcomer"], 400, seed=1)


def same(table):
    return table


def having(**columns):
    return lambda table: table.assign(**columns)


def untimed(**columns):
    return lambda table: table.assign(**columns).drop(columns="time")


def first_cell(column, text):
    return lambda table: table.assign(**{column: [text, *table[column][1:]]})


def as_days(table):
    return table.assign(time=table["time"].str[:10].str.replace("-", ""))


def percent(scores):
    return lambda table: table.assign(correct=scores(table)).rename(columns={"correct": "Score %"})


def row_for_each_skill(table):
    return pd.concat([table, table.assign(concept="Algebra")]).drop(columns=["item", "time"])


def assistments(names):
    def export(table):
        ids = [str(TAUGHT.index(name)) for name in table["concept"]]
        table = table.assign(skill_id=ids, skill_name=names(table), assistment_id="7")
        return table.drop(columns="concept")

    return export


# How the school writes its rows, how the newcomer does, and the options that settle the matter.
CASES = {
    "the commonest spelling": (same, having(concept="fractions"), None),
    "the curriculum's spelling": (
        lambda table: table.assign(concept=table["concept"].str.lower()),
        having(concept="Fractions"),
        None,
    ),
    "a Windows-1252 byte": (same, having(learner="Zo¤"), None),
    "the only time": (having(time=""), same, ["--column", "time="]),
    "no time": (same, having(time=""), ["--column", "time=time"]),
    "the only order": (untimed(order=""), untimed(), ["--column", "order="]),
    "a time of day": (having(date=""), having(date="2026-01-14", time="9:30"), None),
    "a count among days": (
        as_days,
        having(time=lambda table: table.index.astype(str)),
        ["--column", "time="],
    ),
    "a day first": (same, having(time="14/01/2026 9:30"), None),
    "percentages": (
        percent(lambda table: table["correct"]),
        percent(lambda _: "85"),
        ["--out-of", "100"],
    ),
    "weeks for an order": (
        row_for_each_skill,
        lambda table: untimed(order=(table.index // 3).astype(str))(table).drop(columns="item"),
        ["--order-kind", "id"],
    ),
    "a decimal among long ids": (
        untimed(order=lambda table: (2**62 // 10 - table.index).astype(str)),
        untimed(order=lambda table: (table.index + 0.5).astype(str)),
        ["--column", "order="],
    ),
    "the only item": (
        lambda table: pd.concat([table, table]).assign(item=""),
        same,
        None,
    ),
    "a skill's first name": (
        assistments(lambda table: table["concept"]),
        assistments(lambda _: "Other"),
        ["--column", "concept=skill_name"],
    ),
    "another's name": (same, having(learner="PUPIL 3"), ["--column", "learner=learner"]),
    "a huge intensity": (having(intensity=""), having(intensity="1e30"), None),
    "the only maximum": (
        lambda table: table.rename(columns={"correct": "points"}).assign(max=""),
        lambda table: table.rename(columns={"correct": "points"}).assign(max="4"),
        ["--column", "maximum="],
    ),
    "rows twice": (same, lambda table: pd.concat([table, table]), None),
    "a concept of their own": (same, having(concept="Algebra"), None),
}


def encoded(text):
    """As UTF-8, but with Windows-1252's é for each ¤."""
    return text.encode().replace("¤".encode(), b"\xe9")


def delimited(separator):
    def write(table):
        rows = [table.columns, *table.fillna("").to_numpy()]
        text = "".join(separator.join(row) + "\n" for row in rows)
        return encoded(text)

    return write


def json_lines(table):
    rows = (
        {key: cell for key, cell in row.items() if pd.notna(cell)}
        for row in table.to_dict("records")
    )
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return encoded(text)


FORMATS = {"csv": delimited(","), "tsv": delimited("\t"), "json": json_lines}


class ConnectingError(Exception):
    pass


@pytest.fixture
def start(run, monkeypatch, capsys):
    """From a log's bytes to the school that is about to connect, or the message that stops it."""
    rows = (f"{concept},{'|'.join(ITEMS)}" for concept in CURRICULUM.concepts)
    Path("concepts.csv").write_text("\n".join(("concept,item", *rows)), "utf-8")
    where = ("--curriculum", "concepts.csv", "--address", "localhost:8443")
    run("server", "create", "fed", *where, "--school", "A", "--school", "B", "--school", "C")
    run("school", "join", "A", "fed/invitation.json", "--name", "A")
    # Under this key the newcomer is trained on, and "a" and "zed" are kept back.
    Path("A/key.pem").write_bytes(private_pem(ec.derive_private_key(3, ec.SECP384R1())))

    def connect(invitation, key, gatekeeper, *_):
        raise ConnectingError(gatekeeper._school)

    monkeypatch.setattr(node, "serve", connect)
    # A learner's shuffle is random whoever else is there. Here it must also be the same draw.
    monkeypatch.setattr(
        controls,
        "shuffle_within_learners",
        lambda learner, _: np.lexsort((-np.arange(len(learner)), learner)),
    )

    def started(content, options=()):
        if isinstance(content, dict):
            shutil.rmtree("log", ignore_errors=True)
            Path("log").mkdir()
            for name, text in content.items():
                Path("log", name).write_text(text, "utf-8")
        else:
            Path("log").write_bytes(content)
        capsys.readouterr()
        with pytest.raises((ConnectingError, SystemExit)) as end:
            main(["school", "run", "A", "log", *options])
        if end.type is SystemExit:
            assert end.value.code == 2
            return capsys.readouterr().err.splitlines()[-1]
        school = end.value.args[0]
        school._entropy = bytes
        return school

    return started


def parameters(spread=0.0, seed=0, **blocks):
    model = Model.untrained(CURRICULUM, Architecture(), 0).with_only(())
    for name, value in blocks.items():
        model.parameters[name].fill_(value)
    vector = torch.cat([model.vector, torch.zeros(len(ITEMS))])
    noise = np.random.default_rng(seed).normal(size=len(vector))
    return (vector + spread * torch.tensor(noise).float()).clamp(-50, 50).numpy()


def moved(with_, without, vector=None, tasks=("train", "items")):
    """The most by which any of these tasks' vectors differ."""
    vector, lengths = parameters() if vector is None else vector, []
    for task in tasks:
        refits = [vector[: -len(ITEMS)]] * 2 * (task == "judge")
        sent = task, np.concatenate([*refits, vector]), 1
        lengths.append(np.linalg.norm(with_.update(*sent) - without.update(*sent)))
    return np.max(lengths)


def neighbours(case, write=FORMATS["csv"]):
    ours, theirs, _ = CASES[case]
    return write(pd.concat([theirs(NEWCOMER), ours(SCHOOL)])), write(ours(SCHOOL))


@pytest.mark.parametrize("case", CASES)
def test_rows_are_read_alone_or_stop_with_the_option_that_settles_them(start, case):
    files, options = neighbours(case), CASES[case][2]
    with_, without = map(start, files)
    assert not isinstance(without, str), without
    if options:
        assert isinstance(with_, str), f"the vector moved by {moved(with_, without)}"
        assert re.search(r"row \d+", with_)
        assert " ".join(options) in with_.replace('"', "")
        with_, without = (start(file, options) for file in files)
    assert moved(with_, without) <= CLIP


def with_newcomer(write, theirs, ours=same):
    return write(pd.concat([ours(SCHOOL), theirs(NEWCOMER[:3])]))


def quoted(table):
    return table.assign(concept='"' + table["concept"] + '"')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            with_newcomer(
                json_lines, same, lambda table: table.rename(columns={"concept": "skill"})
            ),
            "row 321: only one of this row and row 1 has the key 'concept'",
        ),
        (with_newcomer(FORMATS["tsv"], first_cell("item", '"q'), quoted), "row 322: a quote"),
        (
            b"learner,concept,correct,note\na,1,1,\nstudent,skill,score,time\nb,1,1,\n",
            "row 3: this and row 1 both look like the header",
        ),
        (
            b"[" + with_newcomer(json_lines, having(learner="¤"))[:-1].replace(b"\n", b",") + b"]",
            "not UTF-8",
        ),
        (b"2\n1,1\n0,1\n1\n1\n1\n", "has no header"),
    ],
    ids=["keys", "quotes", "header", "one line", "no header"],
)
def test_no_row_decides_the_layout_of_the_file(start, content, message):
    assert message in start(content)


def test_naming_a_key_does_not_let_another_spelling_take_its_place(start):
    content = with_newcomer(
        json_lines, having(Time="1"), lambda t: t.rename(columns={"time": "Time"})
    )
    assert "has the key 'time'" in start(content, ["--column", "time=time"])


def test_a_learners_runs_of_answers_are_joined_whoever_lies_between(start):
    def log(between):
        rows = (
            f'p{n},"1,1","1,0","0,0"\n{between}p{n},"Fractions,1","0,1","1,0"\n' for n in range(40)
        )
        return ("uid,concepts,responses,is_repeat\n" + "".join(rows)).encode()

    assert moved(start(log("newcomer,1,1,0\n")), start(log(""))) <= CLIP


def test_no_item_changes_how_the_table_of_concepts_is_read(start):
    Path("items.csv").write_text("item,concept\nq1|q2,Fractions\n")
    content = with_newcomer(FORMATS["csv"], having(item="q1|q2"))
    assert "'q1|q2' is one item here" in start(content, ["--concepts", "items.csv"])


def test_a_typed_cell_does_not_respell_its_equals(start):
    rows = [list(SCHOOL), *SCHOOL.assign(concept=1).to_numpy().tolist()]
    odd = ["newcomer", True, *rows[1][2:]]
    with_, without = (start(workbook(log=log)) for log in ([rows[0], odd, *rows[1:]], rows))
    assert moved(with_, without) <= CLIP


def test_a_concept_is_matched_to_the_curriculum_however_it_is_typed(start, run):
    typed = SCHOOL.assign(concept=SCHOOL["concept"].str.upper() + ".").replace("1.", "1")
    clean, untidy = (start(FORMATS["csv"](table)) for table in (SCHOOL, typed))
    assert moved(clean, untidy) == 0
    found = run("school", "check", "A", "log", "--json")
    assert (found["concepts"], found["answers_outside_curriculum"]) == (sorted(TAUGHT), 0)


@pytest.mark.parametrize("task", ["train", "items", "judge"])
@pytest.mark.parametrize("value", [3e38, -51])
def test_parameters_outside_the_public_range_are_refused(start, task, value):
    school, vector = start(FORMATS["csv"](SCHOOL)), parameters()
    vector[-1 if task == "items" else 200] = value
    with pytest.raises(RefusedError, match="public range"):
        moved(school, school, vector, [task])


@pytest.mark.parametrize("task", ["train", "items"])
def test_steep_parameters_find_no_rounding_error_to_amplify(start, task):
    school = pupils([f"pupil {n}" for n in range(150)], 80, seed=2).assign(correct="0.5")
    school["concept"] = np.random.default_rng(0).choice(TAUGHT, len(school))
    without = start(FORMATS["csv"](school))
    extra = NEWCOMER[:1].assign(concept="Algebra", item="q1", correct="0.5")
    with_, alone = (start(FORMATS["csv"](table)) for table in (pd.concat([extra, school]), extra))
    for seed in range(60):
        steep = parameters(0.3, seed, slope=20, direct_evidence=5, ability_late_gain=10)
        both, others, own = (each.update(task, steep, 1) for each in (with_, without, alone))
        noise = gaussian_noise(len(own), without.terms.noise_of_each(1), bytes)
        assert np.linalg.norm(both - others - (own - noise)) < 1e-9 < np.linalg.norm(own - noise)


@pytest.mark.parametrize("system", [*made.TABLES, "xapi"])
def test_a_newcomer_to_a_folder_of_exports_stays_within_the_clip(start, system):
    def folder(*more):
        names = [*(f"Pupil {letter}" for letter in "ABCDEFGH"), *more]
        weeks = {
            f"Topic {n}.csv": list(made.attempts(names, f"2026-03-1{n}", n)) for n in (1, 2, 3)
        }
        # The fourth file repeats part of the third, and the newcomer is alone in the fifth.
        weeks["Topic 4.csv"] = weeks["Topic 3.csv"][4:]
        weeks["Topic 5.csv"] = list(made.attempts(more, "2026-03-19"))
        school = start({name: made.exported(system, each) for name, each in weeks.items()})
        assert not isinstance(school, str), school
        return school

    assert moved(folder("Pupil New"), folder()) <= CLIP


def test_no_learner_changes_how_the_invitations_rows_place_anothers_answers(start, run):
    own = {"school": ["A", "B"], "quiz": "Quiz 8", "concept": ["Fractions", "Algebra"]}
    pd.concat([pd.read_csv("concepts.csv"), pd.DataFrame(own)]).to_csv("own.csv", index=False)
    where = ("--curriculum", "own.csv", "--address", "localhost:8443", "--force")
    run("server", "create", "fed", *where, "--school", "A", "--school", "B", "--school", "C")
    run("school", "join", "A", "fed/invitation.json", "--name", "A", "--force")
    ours = SCHOOL.drop(columns="concept").assign(quiz="Quiz 8", school="", item="own")
    theirs = NEWCOMER.drop(columns="concept").assign(quiz="QUIZ 8", school="B", item="own")
    with_, without = (start(FORMATS["csv"](log)) for log in (pd.concat([theirs, ours]), ours))
    assert 0 < moved(with_, without) <= CLIP


def test_no_learner_voids_anothers_answer_or_settles_what_a_file_is(start):
    found = made.statements(made.attempts(["Pupil A", "Pupil B"]))
    voided = json.dumps([*found, made.voiding(found[0], found[-1]["actor"]["mbox"])])
    assert "voided by another learner" in start({"Fractions.json": voided})
    table = SCHOOL.drop(columns=["time", "order"]).to_csv(index=False)
    assert "is also in" in start({"a.csv": table, "b.csv": table})
    assert "every row's maximum" in start({"Fractions.csv": "Student,Q1\nOut of,4\nPupil,1"})


ODD_CELLS = {
    "learner": ["a", "zed", "Pupil 7", "pupil 7.", "NA", "Zo¤", '"pupil'],
    "concept": ["FRACTIONS", "géométrie", "G¤om¤trie", "Algebra|topic 1", "Art", ""],
    "item": ["", "q1", "q1|q2", ' "q1"'],
    "correct": ["85%", "0.5", "85", "wrong", "", "n/a"],
    "time": ["", "20260304", "9:30", "03/04/2026", "3/14/26", "1773498600000", "17", "46095"],
    "order": ["", "1", "0.5", "1e3", "9" * 18],
}
ODDITIES = [(column, text) for column, texts in ODD_CELLS.items() for text in texts]


@pytest.mark.parametrize("form", FORMATS)
def test_any_awkward_learner_stops_the_school_or_stays_within_the_clip(start, form):
    ran = []

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(
        case=st.sampled_from(list(CASES)),
        answers=st.sampled_from([1, 20, 400]),
        odd=st.lists(st.sampled_from(ODDITIES), max_size=2),
        every=st.sampled_from([1, 7]),
        place=st.sampled_from([0, 100, 1000]),
        settled=st.booleans(),
        spread=st.sampled_from([0, 1, 10, 1e38]),
    )
    def check(case, answers, odd, every, place, settled, spread):
        ours, theirs, options = CASES[case]
        school, newcomer = ours(SCHOOL), theirs(NEWCOMER[:answers]).copy()
        for column, text in odd:
            if column in newcomer:
                rows = slice(None, None, 1 if column == "learner" else every)
                newcomer.iloc[rows, newcomer.columns.get_loc(column)] = text
        with_, without = (
            start(FORMATS[form](table), options if settled and options else ())
            for table in (pd.concat([school[:place], newcomer, school[place:]]), school)
        )
        ran.append(not isinstance(with_, str))
        if ran[-1]:
            tasks = "train", "items", "judge"
            assert moved(with_, without, parameters(spread), tasks) <= CLIP

    check()
    assert 0.3 < np.mean(ran) < 0.9
