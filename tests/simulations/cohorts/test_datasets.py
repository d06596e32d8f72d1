import numpy as np
import pytest
from scipy.sparse import csr_matrix, save_npz

import ebbtrace


def test_concepts_come_from_the_q_matrix(tmp_path):
    folder = tmp_path / "data" / "assistments09"
    folder.mkdir(parents=True)
    save_npz(folder / "q_mat.npz", csr_matrix(np.array([[1, 0, 1], [0, 1, 0]])))
    for split, row in (("train", "5\t0\t0\t1\t9"), ("test", "6\t1\t0\t0\t9")):
        text = f"user_id\titem_id\ttimestamp\tcorrect\tskill_id\n{row}\n"
        (folder / f"preprocessed_data_{split}.csv").write_text(text)
    rows = ebbtrace.load_benchmark("assist09", tmp_path).to_numpy().tolist()
    assert rows == [[5, 0, "0|2", 1, "train"], [6, 1, "1", 0, "test"]]


@pytest.mark.parametrize(
    ("name", "stem", "items"),
    [("assist15", "assist2015", ""), ("assist17", "assist2017_pid", "7,8\n")],
)
def test_the_first_fold_is_the_test_set(name, stem, items, tmp_path):
    for fold in range(1, 6):
        (tmp_path / f"{stem}_test{fold}.csv").write_text(f"{fold},99\n{items}3,4\n1,0\n")
    log = ebbtrace.load_benchmark(name, tmp_path)
    assert ("item" in log) == bool(items)
    assert len(log) == 10
    test = log[log["split"] == "test"]
    assert test[["learner", "concept", "correct"]].to_numpy().tolist() == [["1", 3, 1], ["1", 4, 0]]
