import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from ebbtrace.reports.calls import Call, call_statement, id_of, model_statement, signed, verify

CALL = Call("federation", "gateway", "run", 3, 2, "train", 0.1, 1000, "00ff", "ab12")
KEY, OTHER_KEY = (ec.derive_private_key(secret, ec.SECP256R1()) for secret in (5, 6))
PUBLIC = KEY.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def test_a_call_is_read_back_and_each_field_changes_its_id():
    assert Call.from_bytes(CALL.to_bytes()) == CALL
    others = [CALL._replace(**{name: 2 * value}) for name, value in CALL._asdict().items()]
    assert len({id_of(call.to_bytes()) for call in (CALL, *others)}) == len(CALL) + 1


def test_a_call_of_another_version_is_refused():
    with pytest.raises(ValueError, match="another version"):
        Call.from_bytes(CALL.to_bytes().replace(b'"version": 1', b'"version": 2'))


def test_a_signature_is_good_for_one_statement_from_one_key():
    content = CALL.to_bytes()
    statement = call_statement(content, 100)
    signature = signed(KEY, statement)
    verify(PUBLIC, statement, signature)
    wrong = [
        (call_statement(content, 101), signature),
        (call_statement(content + b" ", 100), signature),
        (model_statement(content), signature),
        (statement, signed(OTHER_KEY, statement)),
        (statement, signature[:-1]),
        (statement, signature[:32] + b"\0" + signature[32:]),
        (statement, bytes(64)),
        (statement, b""),
    ]
    for other_statement, other_signature in wrong:
        with pytest.raises(InvalidSignature):
            verify(PUBLIC, other_statement, other_signature)
