import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtrace.reports.signs import GAIN, bits_for, rotated, signs_of, unrotated

SEED = bytes(range(32))


def test_a_vector_is_padded_to_a_power_of_two():
    assert [bits_for(size) for size in (1, 256, 257, 512, 5000)] == [256, 256, 512, 512, 8192]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 3000), st.binary(max_size=32))
def test_a_rotation_keeps_lengths_and_angles_and_can_be_undone(size, seed):
    vectors = np.random.default_rng(size).normal(size=(3, size))
    turned = rotated(vectors, seed)
    assert turned.shape == (3, bits_for(size))
    np.testing.assert_allclose(turned @ turned.T, vectors @ vectors.T, atol=1e-9)
    np.testing.assert_allclose(unrotated(turned, seed, size), vectors, atol=1e-12)
    assert not np.allclose(rotated(vectors, seed + b"\0"), turned)


@pytest.mark.parametrize("length", [0, 0.1, 0.5, 1, 30])
@pytest.mark.parametrize("entries", [1, 1000])
def test_signs_keep_the_same_share_of_any_vector_up_to_length_one(length, entries):
    rng, size, bits = np.random.default_rng(0), 1000, 1024
    direction = np.zeros(size)
    direction[:entries] = rng.normal(size=entries)
    direction /= np.linalg.norm(direction)
    found = []
    for seed in (rng.bytes(32) for _ in range(20)):
        signs = signs_of(length * direction, seed, rng.normal(size=(20, bits)))
        found.append(unrotated((2 * signs - 1) / np.sqrt(bits), seed, size) @ direction)
    # The mean's standard error is at most 1/√(400 · 1024) = 0.0016.
    assert np.mean(found) == pytest.approx(GAIN * min(length, 1), abs=0.006)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("entry", [np.nan, np.inf, -np.inf, 1e300])
def test_a_vector_that_is_not_finite_gives_pure_dither_and_spoils_no_other(entry):
    rng = np.random.default_rng(0)
    vectors, dither = rng.normal(size=(2, 300)), rng.normal(size=(2, 512))
    vectors[0, 7] = entry
    signs = signs_of(vectors, SEED, dither)
    assert (signs[0] == (dither[0] > 0)).all()
    assert (signs[1] == (rotated(vectors[1], SEED) > 0)).all()
