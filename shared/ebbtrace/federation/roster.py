"""The schools' enrolled keys, on which all trust in a round rests."""

from functools import cached_property, lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from ebbtrace.federation.invitation import SchoolName, fingerprint, read_public_key
from ebbtrace.storage.documents import Record

_HALF = 48
SIGNATURE_BYTES = 2 * _HALF
_SIGNING = ec.ECDSA(hashes.SHA384())
_read_key = lru_cache(maxsize=2048)(read_public_key)


class Roster(Record):
    keys: dict[SchoolName, str]
    """Each school's public key, in PEM."""

    @cached_property
    def names(self) -> list[str]:
        """The schools in the order of their seats, by which the rounds refer to them."""
        return sorted(self.keys)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint("".join(f"{name}\0{self.keys[name]}\0" for name in self.names))

    def has_signed(self, seat: int, statement: bytes, signature: bytes) -> bool:
        halves = signature[:_HALF], signature[_HALF:]
        encoded = utils.encode_dss_signature(*map(int.from_bytes, halves))
        try:
            _read_key(self.keys[self.names[seat]]).verify(encoded, statement, _SIGNING)
        except InvalidSignature:
            return False
        return True


def sign(key: ec.EllipticCurvePrivateKey, statement: bytes) -> bytes:
    halves = utils.decode_dss_signature(key.sign(statement, _SIGNING))
    return b"".join(half.to_bytes(_HALF) for half in halves)
