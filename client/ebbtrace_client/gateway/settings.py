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

    def files_in(self, folder: Path) -> tuple[Path, Path]:
        return folder / self.certificate, folder / self.key

    def summary(self) -> dict[str, object]:
        made_here = "self-signed, which browsers do not trust"
        own = made_here if self.is_self_signed else str(self.certificate)
        return {"url": self.url, "certificate": own}


def address_in(url: str) -> str:
    """Give a gateway's URL as HOST:PORT."""
    match = re.fullmatch(r"https://(\[[^\]]*\]|[^:/]*)(:\d+)?", url)
    address = match[1] + (match[2] or ":443") if match else ""
    try:
        split_address(address)
    except InputError:
        raise InputError(
            f"Write {url!r} as https://HOST:PORT, such as https://kt.example.org:8444"
        ) from None
    return address


def host_in(url: str) -> str:
    return split_address(address_in(url))[0]
