"""Where a gateway listens, and the file that tells an app of it."""

import re
from pathlib import Path
from typing import Literal

from ebbtrace.errors import InputError
from ebbtrace.federation.invitation import split_address
from ebbtrace.model.architecture import Architecture
from ebbtrace.storage.documents import Document


class Listening(Document):
    url: str
    certificate: Path = Path("tls-certificate.pem")
    key: Path = Path("tls-key.pem")
    """Paths are relative to the folder. An operator's own files stay where they are renewed."""
    authority: str | None
    """The certificate, in PEM, that must vouch for the gateway's. None means a public one."""

    @property
    def is_self_signed(self) -> bool:
        return not self.key.is_absolute()


class Gateway(Document):
    """An app ships with this file. It holds no secret, and all that a device will trust."""

    format: Literal["ebbtrace-gateway"] = "ebbtrace-gateway"
    url: str
    authority: str | None
    federation: str
    gateway: str
    curriculum: str
    architecture: Architecture
    signing_key: str
    sealing_key: str
    epsilon: float
    delta: float
    period: int


def split_url(url: str) -> tuple[str, int]:
    match = re.fullmatch(r"https://(\[[^\]]*\]|[^:/]*)(:\d+)?/?", url)
    try:
        return split_address(match[1] + (match[2] or ":443") if match else "")
    except InputError:
        raise InputError(
            f"Write {url!r} as https://HOST:PORT, such as https://kt.example.org:8444"
        ) from None
