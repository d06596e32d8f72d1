import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from ebbtrace.federation import masks, sharing


@given(seats=st.lists(st.integers(0, 999), min_size=2, max_size=40, unique=True), data=st.data())
def test_any_threshold_of_shares_recovers_the_secrets_and_fewer_do_not(seats, data):
    threshold = data.draw(st.integers(2, len(seats)))
    secrets = [sharing.new_secret() for _ in range(3)]
    shares = zip(*(sharing.split(secret, seats, threshold) for secret in secrets), strict=True)
    held = data.draw(st.permutations(list(zip(seats, map(b"".join, shares), strict=True))))
    assert sharing.recover(dict(held[:threshold])) == secrets
    assert not set(sharing.recover(dict(held[: threshold - 1]))) & set(secrets)


@pytest.mark.parametrize("threshold", [2, 3, 4])
def test_one_share_too_few_is_uniform_whatever_the_secret(threshold):
    secret, seats = sharing.new_secret(), [0, 4, 9][: threshold - 1]
    splits = [b"".join(sharing.split(secret, seats, threshold)) for _ in range(500)]
    limbs = np.frombuffer(b"".join(splits), "<u2").reshape(len(splits), len(seats), -1)
    # The shares are uniform together, and so are a share's neighbouring limbs.
    for together in (limbs.swapaxes(1, 2), limbs[:, 0].reshape(len(splits), -1, 2)):
        points = together.reshape(-1, together.shape[-1])
        counts, _ = np.histogramdd(points, 6, [(0, sharing._PRIME)] * points.shape[1])
        assert chisquare(counts.ravel()).pvalue > 1e-9


def test_a_mask_depends_on_its_whole_seed_and_a_pairs_masks_cancel():
    stream = masks.Masks(1000)
    first, second = (stream.of(seed).copy() for seed in (b"aaaabbbb", b"bbbbaaaa"))
    assert not np.intersect1d(first, second).size
    words = masks.to_words(np.full(999, -1000.25))
    stream.add_pairwise(words, b"seed", 3, 7)
    assert words[0] != 1
    stream.add_pairwise(words, b"seed", 7, 3)
    assert set(masks.from_words(words, schools=1)) == {-1000.25}
