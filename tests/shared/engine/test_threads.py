import threading

import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import ebbtrace
from ebbtrace.engine.threads import cores, in_threads, keeping_cores
from ebbtrace.training import loop


def threads():
    """Torch's, the most of any BLAS, and the kernels'."""
    blas = (pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    return torch.get_num_threads(), max(blas), cores()


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with threadpool_limits(2, "blas"):
        yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("verb", ["fit", "tune"])
def test_training_leaves_the_cores_to_the_kernels_and_gives_them_back(
    verb, model, cohort, monkeypatch
):
    seen, gradient = [], loop.loss_gradient

    def watched(*given):
        seen[:] = seen or [threads()]
        return gradient(*given)

    monkeypatch.setattr(loop, "loss_gradient", watched)
    getattr(ebbtrace, verb)(*[model] * (verb == "tune"), cohort.log[:300])
    assert seen == [(1, 1, 2)]
    assert threads() == (2, 2, 2)


def test_kept_cores_work_at_once_and_are_given_back_after_an_error():
    both = threading.Barrier(2, timeout=30)
    with keeping_cores():
        with keeping_cores(1):
            assert cores() == 1
        assert sorted(in_threads(both.wait, [(), ()])) == [0, 1]
    with pytest.raises(ZeroDivisionError), keeping_cores():
        raise ZeroDivisionError
    assert threads() == (2, 2, 2)
