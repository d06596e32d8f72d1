"""The Triton kernel, on the GPU where there is one, and otherwise under Triton's interpreter."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ebbtrace.engine import reference
from ebbtrace.engine.choice import engine_for
from ebbtrace.engine.cpu import solver as cpu
from ebbtrace.engine.summing import RowsOnGrid
from ebbtrace.errors import RunError
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables
from ebbtrace.training.controls import without_transfer
from ebbtrace.training.fitting import warn_if_too_small
from ebbtrace.training.objective import loss_gradient
from edits import EDITS, edit
from problems import ARCHITECTURES, random_histories, random_model, solve, tables_of

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    # Triton reads this as it is imported.
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")

from ebbtrace.engine.cuda import engine as cuda_engine  # noqa: E402
from ebbtrace.engine.cuda import solver as cuda  # noqa: E402
from ebbtrace.engine.cuda import steps  # noqa: E402

DEFAULT = ARCHITECTURES["semi-implicit"]
# The interpreter takes tens of milliseconds an answer.
LENGTHS = (1, 2, 33, 70, 5) if DEVICE == "cuda" else (1, 2, 9, 5)

gpu_only = pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")


def assert_close(actual, expected, tolerance=1e-9):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance, check_device=False)


def on_device(model):
    return replace(model, vector=model.vector.to(DEVICE))


def pull_back(logits_of, tables, histories, architecture=DEFAULT, **options):
    """The logits, and each table's own cotangent: the parameters' gradient would mix them."""
    leaves = {
        name: table.detach().requires_grad_()
        for name, table in tables._asdict().items()
        if name != "weights"
    }
    logits = logits_of(tables._replace(**leaves), histories, architecture, **options)
    logits.backward(torch.cos(torch.arange(len(logits)).to(logits)))
    return {"logits": logits.detach()} | {name: leaf.grad for name, leaf in leaves.items()}


def assert_equals_definition(tables, histories, architecture=DEFAULT):
    problem = tables, histories, architecture
    assert_close(pull_back(cuda.logits, *problem), pull_back(reference.logits, *problem))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_kernel_equals_the_torch_definition(name):
    model, histories = on_device(random_model(ARCHITECTURES[name])), random_histories(LENGTHS)
    assert_equals_definition(tables_of(model, histories), histories, model.architecture)


@pytest.mark.parametrize("concepts", [1, 64, 123, 1000])
def test_any_number_of_concepts(concepts):
    model = on_device(random_model(DEFAULT, concepts))
    histories = random_histories(LENGTHS[:3], concepts, activities=2)
    assert_equals_definition(tables_of(model, histories), histories)


def test_checkpointed_equals_stored():
    model, histories = on_device(random_model(DEFAULT)), random_histories(LENGTHS)
    tables = tables_of(model, histories)
    stored = pull_back(cuda.logits, tables, histories, stride=1)
    for stride in (None, 3):
        assert_close(pull_back(cuda.logits, tables, histories, stride=stride), stored, 1e-12)


def test_stacked_models_equal_the_torch_definition():
    histories = random_histories(LENGTHS, activities=3)
    parts = [tables_of(on_device(random_model(DEFAULT, seed=s)), histories) for s in range(3)]
    # Models are shared and out of order, and no learner runs on the second.
    model = np.resize(np.array([2, 0], dtype=np.int32), histories.learners)
    of_answer = np.repeat(model, histories.lengths)
    histories = replace(
        histories,
        model=model,
        activity=histories.activity + of_answer * len(parts[0].keep),
        item=histories.item + of_answer * len(parts[0].item_slope),
    )
    assert_equals_definition(Tables(*map(torch.cat, zip(*parts, strict=True))), histories)


def test_learners_share_programs_when_tapes_would_not_fit(monkeypatch):
    model, histories = on_device(random_model(DEFAULT)), random_histories([3] * 6, activities=2)
    monkeypatch.setattr(cuda, "_MOST_TAPE_CELLS", 0)
    assert_equals_definition(tables_of(model, histories), histories)


def test_sums_do_not_depend_on_the_order_of_their_terms():
    rng, table = np.random.default_rng(0), torch.zeros(3, 2, device=DEVICE, requires_grad=True)
    terms = rng.normal(size=(5000, 2)) * 10 ** rng.uniform(-12, 4, (5000, 2))
    # These cancel, so that whatever was rounded on the way shows in the total.
    terms = torch.tensor(np.concatenate([terms, -terms, [[0.5, 0.25]]])).to(table)
    for _ in range(3):
        rows = RowsOnGrid.apply(table, torch.ones(len(terms), dtype=torch.long, device=DEVICE))
        (total,) = torch.autograd.grad(rows, table, terms[rng.permutation(len(terms))])
        assert total.tolist() == [[0, 0], [0.5, 0.25], [0, 0]]


@pytest.mark.parametrize("architecture", [Architecture(), ARCHITECTURES["paper"]], ids=str)
def test_steps_follow_each_new_batch_and_vector(architecture):
    """On a GPU the first step of a size runs plainly, and later ones replay a recording."""
    histories, engine = random_histories([1, 2, 4, 3, 2], activities=3), cuda_engine.Fused()
    for seed, learners in enumerate([[3, 0, 1], [2, 4, 0], [1, 3, 4], None, None, None]):
        if DEVICE == "cpu" and seed % 3:
            continue
        model = on_device(random_model(architecture, seed=seed))
        problem = model, model.vector, histories, learners and np.array(learners)
        assert_close(steps.gradient(engine, *problem), reference.Reference().gradient(*problem))


class Operations(TorchDispatchMode):
    """Notes each torch operation with the shapes of its results."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        self.seen.append((operation.overloadpacket.__name__, getattr(result, "shape", None)))
        return result


@pytest.mark.parametrize("name", ["default", "paper"])
def test_a_step_does_nothing_that_a_graph_could_not_replay(name, monkeypatch):
    """It must not wait for the card, upload anything, or change with the batch."""
    model, histories = (
        on_device(random_model(ARCHITECTURES.get(name, Architecture()))),
        random_histories([3] * 9),
    )
    steps_taken = []

    def note(_, step, given):
        given = [each.to(DEVICE) for each in given]
        with Operations() as operations:
            step(model, *given)
        steps_taken.append(operations.seen)

    monkeypatch.setattr(steps._Recording, "__call__", note)
    monkeypatch.setattr(cuda, "kernel", MagicMock())
    monkeypatch.setattr(cuda_engine, "check", MagicMock())
    for learners in [0, 1, 2], [8, 4, 3], [5, 6, 7, 1]:
        steps.gradient(cuda_engine.Fused(), model, model.vector, histories, np.array(learners))
    first, second, _ = ({name for name, _ in seen} for seen in steps_taken)
    assert "lift_fresh" in first
    assert not second & {"lift_fresh", "_local_scalar_dense", "nonzero", "_unique2", "index_put"}
    steps.gradient(cuda_engine.Fused(), model, 2 * model.vector, histories, np.array([7, 0, 5]))
    assert steps_taken[-1] == steps_taken[1]


def test_a_log_too_small_for_a_gpu_is_told_so(cohort, caplog):
    log = read_log(cohort.log)
    warn_if_too_small(torch.device("cpu"), log)
    assert not caplog.records
    warn_if_too_small(torch.device("cuda"), log)
    assert "has 1,800 answers" in caplog.text


@gpu_only
def test_a_recorded_step_is_not_used_for_another_mask():
    model, histories = on_device(random_model(DEFAULT)), random_histories(LENGTHS)
    for each in [model] * 3 + [without_transfer(model) for _ in range(3)]:
        problem = each, each.vector, histories, None
        wanted = reference.Reference().gradient(*problem)
        assert_close(cuda_engine.Fused().gradient(*problem), wanted)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_float32_is_close_to_float64(name):
    histories = random_histories(LENGTHS)
    single = on_device(random_model(ARCHITECTURES[name], dtype=torch.float32))
    logits, gradient = solve(cuda.logits, single, histories)
    expected = solve(reference.logits, on_device(random_model(single.architecture)), histories)
    assert logits.dtype == torch.float32
    assert_close(logits.double(), expected[0], 1e-5)
    assert (gradient - expected[1]).norm() < 1e-5 * expected[1].norm()


def test_a_diverged_model_is_not_hidden():
    model, histories = on_device(random_model(DEFAULT)), random_histories([2])
    tables = tables_of(model, histories)
    logits = cuda.logits(tables._replace(add=tables.add * torch.nan), histories, DEFAULT)
    assert logits.isnan().tolist() == [False, True]


def test_it_is_the_default_on_cuda_and_equals_the_definition_as_an_engine():
    engine = engine_for(SimpleNamespace(device=torch.device("cuda")))
    model = on_device(random_model(Architecture(), dtype=torch.float32))
    histories, plain = random_histories(LENGTHS), reference.Reference()
    assert isinstance(engine, cuda_engine.Fused)
    for _ in range(2):
        found, wanted = (e.gradient(model, model.vector, histories, None) for e in (engine, plain))
        assert_close(found, wanted, 1e-4)
    assert_close(engine.forecast(model, histories), plain.forecast(model, histories), 1e-5)


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda x: x + 0.01, "differs"), (lambda x: x * torch.nan, "differs"), (None, "cannot run")],
)
def test_a_kernel_that_fails_its_check_is_not_used(monkeypatch, fault, message):
    monkeypatch.setattr(cuda, "logits", lambda *problem: fault(reference.logits(*problem)))
    model = on_device(random_model(DEFAULT, concepts=3))
    with pytest.raises(RunError, match=f"{message}.*--engine reference"):
        cuda_engine.Fused().forecast(model, random_histories(concepts=3))


@pytest.mark.parametrize("name", ["an unread rate among the others", "a field of the state"])
def test_the_kernel_is_not_given_fields_that_it_was_not_written_for(name, monkeypatch):
    edit(monkeypatch, *EDITS[name][0])
    monkeypatch.delattr(cuda, "logits")
    monkeypatch.delattr(steps, "gradient")
    model, histories = on_device(random_model(Architecture())), random_histories([3, 2])
    found, wanted = (
        (engine.forecast(model, histories), engine.gradient(model, model.vector, histories, None))
        for engine in (cuda_engine.Fused(), reference.Reference())
    )
    assert_close(found, wanted)


def test_the_kernels_compile_for_an_h100(tmp_path):
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).parents[2] / "compile_for_h100.py"
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {path.stem for path in tmp_path.glob("*/*.cubin")} == {"forward", "backward"}


def test_histories_are_uploaded_once_and_a_changed_copy_afresh():
    histories, like = random_histories(), torch.zeros(1, device=DEVICE)
    assert histories.column("gap", like) is histories.column("gap", like)
    assert histories.activities(like) is histories.activities(like)
    assert histories.column("gap", like.double()).dtype == torch.float64
    assert not replace(histories, gap=0 * histories.gap).column("gap", like).any()


@gpu_only
@pytest.mark.parametrize("lengths", [[100_000, 1], [*range(1, 40)] * 300], ids=["long", "many"])
def test_large_logs_equal_the_cpu_engine(lengths):
    model = random_model(DEFAULT)
    histories = random_histories(lengths)
    expected = solve(cpu.logits, model, histories)
    actual = solve(cuda.logits, on_device(model), histories)
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-9, check_device=False)


@gpu_only
def test_state_memory_grows_with_the_square_root_of_the_history():
    model = on_device(random_model(DEFAULT, concepts=1000))

    def peak_states(answers):
        histories = random_histories([answers], concepts=1000)
        tables = tables_of(model, histories)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        pull_back(cuda.logits, tables, histories)
        return (torch.cuda.max_memory_allocated() - before) / tables.start.nbytes

    # Checkpoints and tape are 2√N states. The rest is a few numbers an answer.
    assert 2 * 100 <= peak_states(100**2) < 6 * 100


@gpu_only
@pytest.mark.parametrize("concepts", [11, 1000])
def test_the_gradient_repeats_to_the_bit(concepts):
    model = on_device(random_model(DEFAULT, concepts, dtype=torch.float32))
    histories = random_histories([50] * 10_000, concepts)
    first, *others = (loss_gradient(model, model.vector, histories) for _ in range(5))
    assert all(torch.equal(gradient, first) for gradient in others)
