"""The two files that change hands before a run. Neither holds a secret."""

import hashlib
import re
import ssl
from typing import Annotated, Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from ebbtrace.errors import InputError
from ebbtrace.federation.terms import LEAST_SCHOOLS, Terms
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.storage.documents import Document, Record

SchoolName = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,100}$")
]


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:([A-Za-z0-9][A-Za-z0-9.-]*)|\[([0-9A-Fa-f:]+)\]):(\d{1,5})", address)
    if not match or not 0 < int(match[3]) < 2**16:
        raise InputError(f"Write {address!r} as HOST:PORT, such as kt.example.org:8443")
    return match[1] or match[2], int(match[3])


def where_to_listen(address: str, listen: str | None) -> tuple[str, int]:
    """Unless told where, listen at the address's port on every interface, or on loopback alone."""
    host, port = split_address(listen or address)
    if not listen and not (host in ("localhost", "::1") or host.startswith("127.")):
        host = "::" if ":" in host else "0.0.0.0"
    return host, port


def _checked_address(address: str) -> str:
    split_address(address)
    return address


Address = Annotated[str, AfterValidator(_checked_address)]


def fingerprint(text: str) -> str:
    """Hash `text` to 128 bits, in groups that can be read out over the phone."""
    return hashlib.sha256(text.encode()).digest()[:16].hex("-", 2)


class DeviceKeys(Record):
    """The coordinator's public keys for devices, in hexadecimal."""

    signing: str = Field(pattern="^04[0-9a-f]{128}$")
    sealing: str = Field(pattern="^[0-9a-f]{64}$")


class Invitation(Document):
    """The coordinator sends every school this file, which holds all that it agrees to."""

    version: int = 2
    address: Address
    members: tuple[SchoolName, ...]
    terms: Terms
    authority: str
    """The certificate, in PEM, that must vouch for the coordinator's."""
    curriculum: Curriculum
    gateways: tuple[SchoolName, ...] = Field(default=(), exclude_if=lambda names: not names)
    """The members that have devices in place of a log. The others may have only a log."""
    device_keys: DeviceKeys | None = Field(default=None, exclude_if=lambda keys: keys is None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        terms = self.terms
        gateways = terms.devices.gateways if terms.devices else 0
        named = set(self.gateways).intersection(self.members)
        if len(named) != gateways or bool(gateways) != bool(self.device_keys):
            raise ValueError("the gateways do not fit the terms")
        # One gateway needs no masks, since its sum is shared between it and the coordinator.
        is_alone = gateways == terms.schools == 1
        if not (1 if is_alone else LEAST_SCHOOLS) <= len(set(self.members)) == terms.schools:
            raise ValueError(f"name {LEAST_SCHOOLS} or more different schools, or one gateway")
        # Two quorums must share an honest school, or each could reveal one of a school's masks.
        least = max((terms.schools + terms.colluders) // 2 + 1, terms.colluders + 2, LEAST_SCHOOLS)
        if terms.quorum < least and not is_alone:
            raise ValueError(f"masking needs a quorum of {least} or more, or fewer colluders")
        if terms.curriculum != self.curriculum.fingerprint():
            raise ValueError("the curriculum has been edited")
        try:
            ssl.create_default_context(cadata=self.authority or "-")
        except (ssl.SSLError, TypeError):
            raise ValueError("the authority is not a certificate in PEM") from None
        return self

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.model_dump_json())

    def summary(self) -> dict[str, object]:
        terms = self.terms
        return {
            "coordinator": self.address,
            "members": list(self.members),
            **({"gateways": list(self.gateways)} if self.gateways else {}),
            "quorum": terms.quorum,
            "colluders": terms.colluders,
            "privacy": terms.budget.model_dump() if terms.budget else "masked, but without noise",
            "rounds": terms.rounds,
            "rounds_for_the_verdict": terms.all_rounds - terms.rounds,
            "concepts": len(self.curriculum.concepts),
            "invitation_fingerprint": self.fingerprint,
        }


class Request(Document):
    """A school sends the coordinator this file, which holds the key to enrol."""

    school: SchoolName
    public_key: str

    @field_validator("public_key")
    @classmethod
    def _check_key(cls, pem: str) -> str:
        return public_pem(read_public_key(pem))


def read_public_key(pem: str) -> ec.EllipticCurvePublicKey:
    key = serialization.load_pem_public_key(pem.encode())
    if not (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP384R1)):
        raise ValueError("it is not a P-384 key")
    return key


def public_pem(key: ec.EllipticCurvePublicKey) -> str:
    """Write a public key in the form in which Flower stores and looks up a node's key."""
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(serialization.Encoding.PEM, form).decode()


def private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    form, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, form, plain)
