"""Where a gateway listens."""

import re
from pathlib import Path

from ebbtrace.errors import InputError
from ebbtrace.federation.invitation import split_address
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


def split_url(url: str) -> tuple[str, int]:
    match = re.fullmatch(r"https://(\[[^\]]*\]|[^:/]*)(:\d+)?/?", url)
    try:
        return split_address(match[1] + (match[2] or ":443") if match else "")
    except InputError:
        raise InputError(
            f"Write {url!r} as https://HOST:PORT, such as https://kt.example.org:8444"
        ) from None
