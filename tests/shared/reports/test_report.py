import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aggregators import CALL, PRIVATE_KEY, SEALING_KEY, VERIFY_KEY, counted, verified
from ebbtrace.reports.calls import id_of
from ebbtrace.reports.report import (
    MODULUS,
    CoordinatorShare,
    GatewayShare,
    ReportError,
    ids_in,
    make_report,
    report_of_entries,
    report_size,
)

BITS = 256
SIGNS = np.random.default_rng(0).integers(2, size=BITS)
REPORT = make_report(CALL, SIGNS, SEALING_KEY)
CALL_ID_BYTES = 32
quick = settings(max_examples=30, derandomize=True, deadline=None)


def flipped(content, place, bit):
    return content[:place] + bytes([content[place] ^ 1 << bit]) + content[place + 1 :]


@pytest.mark.parametrize("bits", [256, 512, 2048])
def test_the_two_sums_count_each_sign(bits):
    signs = np.random.default_rng(bits).integers(2, size=(4, bits))
    signs[0], signs[1] = 0, 1
    reports = [make_report(CALL, row, SEALING_KEY) for row in signs]
    assert counted(reports, bits) == list(signs.sum(axis=0))
    assert {len(report) for report in reports} == {report_size(bits)}


def test_two_reports_of_the_same_signs_have_only_their_call_in_common():
    again = make_report(CALL, SIGNS, SEALING_KEY)
    assert ids_in(again)[0] == ids_in(REPORT)[0] == id_of(CALL)
    first, second = (np.frombuffer(one[CALL_ID_BYTES:], "V16") for one in (REPORT, again))
    assert (first != second).all()


@quick
@given(st.integers(0, BITS - 1), st.sampled_from([2, -1, 2**64]) | st.integers(2, MODULUS - 1))
def test_a_long_vector_is_refused(place, entry):
    entries = SIGNS.astype(object)
    entries[place] = entry
    with pytest.raises(ReportError, match="does not prove"):
        verified(report_of_entries(CALL, entries, SEALING_KEY), BITS)


@pytest.mark.parametrize("signs", [2 * SIGNS, SIGNS - 0.5, [SIGNS], SIGNS[1:], np.ones(2**17)])
def test_no_report_is_made_of_anything_but_signs(signs):
    with pytest.raises(ValueError, match="signs"):
        make_report(CALL, signs, SEALING_KEY)


@quick
@given(st.integers(0), st.integers(CALL_ID_BYTES, len(REPORT) - 16))
def test_random_bytes_are_refused(seed, kept):
    noise = np.random.default_rng(seed).bytes(len(REPORT))
    for report in (noise, REPORT[:kept] + noise[kept:]):
        with pytest.raises(ReportError):
            verified(report, BITS)


@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
def test_a_field_of_one_byte_is_refused(fill):
    # An X25519 key of zeros gives no shared secret, which is an error of another kind.
    for start, end in [(32, 48), (48, 80), (80, 112), (112, 176), (176, len(REPORT))]:
        with pytest.raises(ReportError):
            verified(REPORT[:start] + fill * (end - start) + REPORT[end:], BITS)


@pytest.mark.parametrize("report", [b"", REPORT[:47], REPORT[:-1], REPORT + b"\0"], ids=len)
def test_a_wrong_length_is_refused(report):
    with pytest.raises(ReportError, match=f"must have {len(REPORT):,}"):
        verified(report, BITS)


def test_a_report_opens_for_no_other_call_key_or_size():
    other_call = make_report(b"another call", SIGNS, SEALING_KEY)
    other_key = make_report(CALL, SIGNS, bytes(range(32)))
    for report in (other_call, id_of(CALL) + other_call[CALL_ID_BYTES:], other_key):
        with pytest.raises(ReportError, match="another call or key"):
            verified(report, BITS)
    with pytest.raises(ReportError, match="must have"):
        verified(REPORT, 2 * BITS)


def test_a_flipped_bit_is_refused_in_every_byte_of_the_header_and_every_element():
    # The call's id only says where a report belongs. The seal is what binds it.
    assert ids_in(flipped(REPORT, 0, 0))[0] != id_of(CALL)
    for place in [*range(CALL_ID_BYTES, 176), *range(176, len(REPORT), 15)]:
        with pytest.raises(ReportError):
            verified(flipped(REPORT, place, place % 8), BITS)


def test_a_damaged_message_between_the_servers_is_refused():
    gateway = GatewayShare(REPORT, BITS, VERIFY_KEY)
    answer = CoordinatorShare(gateway.message, id_of(CALL), BITS, VERIFY_KEY, PRIVATE_KEY).answer
    with pytest.raises(ReportError):
        gateway.finish(flipped(answer, 0, 0))
    places = range(0, len(gateway.message), 15)
    for message in (gateway.message[1:], *(flipped(gateway.message, n, n % 8) for n in places)):
        with pytest.raises(ReportError):
            CoordinatorShare(message, id_of(CALL), BITS, VERIFY_KEY, PRIVATE_KEY)
    with pytest.raises(ReportError, match="does not prove"):
        CoordinatorShare(gateway.message, id_of(CALL), BITS, bytes(range(16)), PRIVATE_KEY)
