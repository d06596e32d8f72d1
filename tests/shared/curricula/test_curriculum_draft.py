from pathlib import Path

import pandas as pd

from ebbtrace.curricula.file import read_curriculum


def test_a_draft_reads_back_as_the_logs_common_names(run):
    common = [("Sums", "-3 + 5"), ("Sums|Signs", "007"), ("Art", ""), ("Sums", "a|b")]
    rare = [("Sums", "Help for Ada"), ("Ada's plan", "007")]
    rows = [(f"pupil {n}", *pair, 1) for n in range(10) for pair in common]
    rows += [("pupil 0", *pair, 1) for pair in rare for _ in range(20)]
    pd.DataFrame(rows, columns=["learner", "concept", "item", "correct"]).to_csv("log.csv")
    said = run("curriculum", "log.csv", "--out", "draft.csv").err
    assert "3 of the log's 4 concepts, and 2 of its 4 items" in said
    found = read_curriculum("draft.csv")
    assert (found.concepts, found.items) == (("Art", "Signs", "Sums"), ("-3 + 5", "007"))
    assert found.prerequisites is None
    assert "Sums,'-3 + 5," in Path("draft.csv").read_text()
    refused = run("curriculum", "log.csv", "--out", "x.csv", "--least-learners", 11, status=2)
    assert "--least-learners" in refused.err
