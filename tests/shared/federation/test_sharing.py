import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ebbtrace.federation import masks, sharing


@given(seats=st.lists(st.integers(0, 999), min_size=2, max_size=40, unique=True), data=st.data())
def test_any_threshold_of_shares_recovers_the_secrets_and_fewer_do_not(seats, data):
    threshold = data.draw(st.integers(2, len(seats)))
    secrets = [sharing.new_secret() for _ in range(3)]
    shares = zip(*(sharing.split(secret, seats, threshold) for secret in secrets), strict=True)
    held = data.draw(st.permutations(list(zip(seats, map(b"".join, shares), strict=True))))
    assert sharing.recover(dict(held[:threshold])) == secrets
    assert not set(sharing.recover(dict(held[: threshold - 1]))) & set(secrets)


def test_a_mask_depends_on_its_whole_seed_and_a_pairs_masks_cancel():
    stream = masks.Masks(1000)
    first, second = (stream.of(seed).copy() for seed in (b"aaaabbbb", b"bbbbaaaa"))
    assert not np.intersect1d(first, second).size
    words = masks.to_words(np.full(999, -1000.25))
    stream.add_pairwise(words, b"seed", 3, 7)
    assert words[0] != 1
    stream.add_pairwise(words, b"seed", 7, 3)
    assert set(masks.from_words(words, schools=1)) == {-1000.25}
