import torch

from ebbtrace.training.adam import Adam, AdamState


def descend(adam, curvature, target):
    state = AdamState.at(torch.zeros_like(target))
    for _ in range(adam.steps):
        state = adam.apply(state, curvature @ (state.vector - target))
    return state.vector


def test_a_group_follows_a_ridge_on_which_plain_adam_stalls():
    curvature, target = 1e4 * torch.tensor([[1, 0.99], [0.99, 1]]), torch.tensor([1.0, -0.7])
    plain, grouped = (
        (descend(Adam(0.2, 40, (0.5, 0.8), groups), curvature, target) - target).norm()
        for groups in ([], [torch.arange(2)[:, None]])
    )
    assert grouped < 0.05
    assert plain > 10 * grouped


def test_the_first_step_outside_a_group_is_the_rate_against_the_gradient():
    adam, gradient = Adam(0.1, 10, groups=[torch.tensor([[0], [1]])]), torch.tensor([3.0, 4, -900])
    moved = adam.apply(AdamState.at(torch.zeros(3)), gradient).vector
    torch.testing.assert_close(moved[2], torch.tensor(0.1))


def test_a_parameter_without_a_gradient_stays_put_in_a_group():
    curvature = 1e6 * torch.tensor([[1, 0, 0.9], [0, 0, 0], [0.9, 0, 1]])
    adam = Adam(0.1, 30, groups=[torch.arange(3)[:, None]])
    assert descend(adam, curvature, torch.tensor([1.0, 1, -1]))[1] == 0


def test_an_overflowing_gradient_is_not_hidden():
    adam, start = Adam(0.1, 10, groups=[torch.arange(2)[:, None]]), AdamState.at(torch.zeros(2))
    assert adam.apply(start, torch.tensor([3e19, 1])).vector.isnan().all()
