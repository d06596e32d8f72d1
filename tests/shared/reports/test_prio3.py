import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtrace.reports.field import (
    MODULUS,
    limbs_in,
    limbs_of,
    matrix_product,
    numbers_of,
    root_of_unity,
    sampled,
)
from ebbtrace.reports.prio3 import Prio3SumVec, turboshake_xof
from ebbtrace.reports.proof import BitProof
from ebbtrace.reports.report import ReportError, Total

quick = settings(max_examples=40, derandomize=True, deadline=None)
elements = st.sampled_from([0, 1, 2**64, MODULUS - 2, MODULUS - 1]) | st.integers(0, MODULUS - 1)


def encoded(*numbers):
    return b"".join(number.to_bytes(16, "little") for number in numbers)


@pytest.mark.parametrize("name", ["Prio3SumVec_0", "Prio3SumVec_1"])
def test_the_drafts_vectors(vdaf_vectors, name):
    case = json.loads((vdaf_vectors / f"{name}.json").read_text())
    key, bits = bytes.fromhex(case["verify_key"]), case["bits"]
    length = case["length"] * bits
    vdaf = Prio3SumVec(length, case["chunk_length"], case["shares"])
    totals = [Total(length) for _ in range(case["shares"])]

    # Our entries have one bit. The draft spreads a wider one over several, and joins their shares.
    def joined(entries):
        places = np.array([1 << place for place in range(bits)], object)
        return np.array(entries, object).reshape(-1, bits) @ places % MODULUS

    for wanted in case["prep"]:
        entries = [value >> place & 1 for value in wanted["measurement"] for place in range(bits)]
        nonce, random = bytes.fromhex(wanted["nonce"]), bytes.fromhex(wanted["rand"])
        public, shares = vdaf.shard(np.array(entries, object), nonce, random)
        assert public.hex() == wanted["public_share"]
        assert [share.hex() for share in shares] == wanted["input_shares"]
        prepared = [vdaf.prepare(key, n, nonce, public, share) for n, share in enumerate(shares)]
        assert [[one.prep_share.hex() for one in prepared]] == wanted["prep_shares"]
        message = vdaf.combine([one.prep_share for one in prepared])
        assert [message.hex()] == wanted["prep_messages"]
        for one, total, out_share in zip(prepared, totals, wanted["out_shares"], strict=True):
            total.add(share := one.finish(message))
            assert encoded(*joined(numbers_of(limbs_in(share)))).hex() == "".join(out_share)
    sums = [joined(total.values()) for total in totals]
    assert [encoded(*one).hex() for one in sums] == case["agg_shares"]
    assert list(sum(sums) % MODULUS) == case["agg_result"]


def test_the_drafts_vector_for_its_xof(vdaf_vectors):
    case = json.loads((vdaf_vectors / "XofTurboShake128.json").read_text())
    inputs = [bytes.fromhex(case[name]) for name in ("seed", "dst", "binder")]
    assert turboshake_xof(*inputs)(16).hex() == case["derived_seed"]
    expanded = sampled(turboshake_xof(*inputs), case["length"])
    assert expanded.tobytes().hex() == case["expanded_vec_field128"]


@pytest.mark.parametrize("outside", [MODULUS, MODULUS + 1, MODULUS + 2**64 - 1, 2**128 - 1])
def test_a_number_outside_the_field_is_refused_in_a_share_and_passed_over_in_a_stream(outside):
    content = encoded(MODULUS - 1, outside, MODULUS - 2, outside, 5, 6)
    with pytest.raises(ReportError, match="outside the field"):
        limbs_in(content)
    assert list(numbers_of(sampled(io.BytesIO(content).read, 3))) == [MODULUS - 1, MODULUS - 2, 5]


@quick
@given(st.lists(elements, min_size=6, max_size=6), st.lists(elements, min_size=12, max_size=12))
def test_a_product_of_limbs_is_that_of_the_integers(left, right):
    # Repeats make the sums longer than those of the largest report.
    left = np.tile(np.array(left, object).reshape(2, 3), (1, 100))
    right = np.tile(np.array(right, object).reshape(3, 4), (100, 1))
    assert (matrix_product(limbs_of(left), limbs_of(right)) == left @ right).all()


@quick
@given(st.lists(st.integers(0, 1), min_size=1, max_size=40), st.integers(1, 9), elements, st.data())
def test_a_proof_of_any_shape_holds_just_when_all_entries_are_bits(entries, chunk, other, data):
    entries[data.draw(st.integers(0, len(entries) - 1))] = other
    vdaf, nonce, key = Prio3SumVec(len(entries), chunk), bytes(16), bytes(range(16))
    public, shares = vdaf.shard(np.array(entries, object), nonce, bytes(range(80)))
    prep_shares = [vdaf.prepare(key, n, nonce, public, shares[n]).prep_share for n in (0, 1)]
    if other > 1:
        with pytest.raises(ReportError, match="does not prove"):
            vdaf.combine(prep_shares)
    else:
        assert len(vdaf.combine(prep_shares)) == 16


def test_no_query_is_answered_at_a_point_that_holds_an_entry():
    proof, entries = BitProof(9, 3), np.ones(9, object)
    made = proof.prove(entries, np.arange(proof.wires).astype(object), joint=5)
    with pytest.raises(ReportError, match="own value"):
        proof.query(limbs_of(entries), made, root_of_unity(4), joint=5, shares=1)
