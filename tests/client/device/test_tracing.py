import numpy as np
import onnxruntime
import pytest
import torch

from ebbtrace.errors import RunError
from ebbtrace_client.device.tracing.building import part
from ebbtrace_client.device.tracing.recording import paired, trace


def traced(function):
    return paired(*(trace(function, {"x": torch.ones(rows)}) for rows in (5, 7)))


@pytest.mark.parametrize("width", [5, 7, 128])
def test_a_fixed_axis_may_have_any_length_even_that_of_a_variable_one(width):
    def widened(given):
        return {
            "y": given["x"][:, None] + torch.zeros(len(given["x"]), width) + torch.arange(width)
        }

    session = onnxruntime.InferenceSession(part(traced(widened), ["y"]).SerializeToString())
    x = torch.tensor([1.0, 2, 3])
    np.testing.assert_array_equal(session.run(None, {"x": x.numpy()})[0], widened({"x": x})["y"])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: sum(x), "depend on its sizes"),
        (lambda x: torch.zeros(len(x) + 1), "that of no input"),
    ],
)
def test_what_a_graph_cannot_follow_is_refused(function, message):
    with pytest.raises(RunError, match=message):
        part(traced(lambda given: {"y": function(given["x"])}), ["y"])
