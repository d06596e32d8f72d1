"""The coordinator's secrets for devices. Apps ship the public halves, so these must last."""

import hmac
import secrets
from typing import Self

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pydantic import Field

from ebbtrace.federation.invitation import DeviceKeys
from ebbtrace.reports import calls
from ebbtrace.storage.documents import Document

_KEY = Field(pattern="^[0-9a-f]{64}$", repr=False)


class DeviceSecrets(Document):
    signing: str = _KEY
    sealing: str = _KEY
    verifying: str = _KEY

    @classmethod
    def new(cls) -> Self:
        signing = ec.generate_private_key(ec.SECP256R1()).private_numbers().private_value
        sealing = X25519PrivateKey.generate().private_bytes_raw().hex()
        return cls(signing=f"{signing:064x}", sealing=sealing, verifying=secrets.token_hex(32))

    def public(self) -> DeviceKeys:
        point = Encoding.X962, PublicFormat.UncompressedPoint
        sealing = X25519PrivateKey.from_private_bytes(bytes.fromhex(self.sealing))
        return DeviceKeys(
            signing=self._signing_key().public_key().public_bytes(*point).hex(),
            sealing=sealing.public_key().public_bytes_raw().hex(),
        )

    def sign(self, statement: bytes) -> bytes:
        return calls.signed(self._signing_key(), statement)

    def verify_key(self, call: bytes, size: int) -> bytes:
        """Give Prio3's key for a call. It outlasts a restart, and no device can know it."""
        return hmac.digest(bytes.fromhex(self.verifying), calls.id_of(call), "sha256")[:size]

    def _signing_key(self) -> ec.EllipticCurvePrivateKey:
        return ec.derive_private_key(int(self.signing, 16), ec.SECP256R1())
