"""A federation's folder: its invitation, its certificate, and the schools that are let in."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ebbtrace.architecture import Architecture
from ebbtrace.curriculum import Curriculum
from ebbtrace.documents import OWNER_ONLY, Document, exclusive, explaining
from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.invitation import Invitation, Request, split_address
from ebbtrace.federation.terms import Terms
from ebbtrace.outputs import write_bytes
from ebbtrace_server import certificates


class OwnCertificate(NamedTuple):
    certificate: Path
    key: Path
    authority: Path


class Federation(Document):
    certificate: Path = Path("certificate.pem")
    key: Path = Path("key.pem")
    """Relative to the folder. An operator's own files stay where they are renewed."""
    enrolled: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Each school's public key."""


class FederationFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.invitation_file = path / "invitation.json"
        self.model_file = path / "shared.ebb"
        self.run_file = path / "run.json"
        self._settings_file = path / "federation.json"

    def settings(self) -> Federation:
        if not self._settings_file.exists():
            raise InputError(
                f"{self.path} holds no federation. `ebbtrace server create` makes one."
            )
        return Federation.read(self._settings_file)

    def invitation(self) -> Invitation:
        self.settings()
        return Invitation.read(self.invitation_file)

    def create(
        self,
        curriculum: Curriculum,
        address: str,
        members: Sequence[str],
        budget: Budget | None,
        *,
        rounds: int | None = None,
        quorum: int | None = None,
        colluders: int = 1,
        own: OwnCertificate | None = None,
    ) -> Invitation:
        """Make the federation, or give it new terms. Members that stay keep their enrolment."""
        host = split_address(address)[0]
        if own:
            authority = certificates.check_own(host, *own)
            settings = Federation(certificate=own.certificate.absolute(), key=own.key.absolute())
        else:
            (authority, key), settings = certificates.issue(host), Federation()
        with explaining("These terms do not work"):
            terms = Terms.of(
                curriculum, Architecture(), len(members), budget, rounds, quorum, colluders
            )
            invitation = Invitation(
                address=address,
                members=tuple(members),
                terms=terms,
                authority=authority,
                curriculum=curriculum,
            )

        self.path.mkdir(0o700, parents=True, exist_ok=True)
        with exclusive(self.path):
            known = self.settings().enrolled if self._settings_file.exists() else {}
            enrolled = {name: known[name] for name in invitation.members if name in known}
            if not own:
                write_bytes(self.path / settings.key, key, OWNER_ONLY)
                write_bytes(self.path / settings.certificate, authority.encode())
            invitation.write(self.invitation_file)
            settings.model_copy(update={"enrolled": enrolled}).write(self._settings_file)
        return invitation

    def enrol(self, requests: Sequence[Request]) -> None:
        members, enrolled = self.invitation().members, self.settings().enrolled
        for request in requests:
            name, key = request.school, request.public_key
            if name not in members:
                raise InputError(f"{name!r} is not in the invitation: {', '.join(members)}.")
            if enrolled.setdefault(name, key) != key:
                raise InputError(f"{name!r} is enrolled with another key. Revoke that one first.")
            if list(enrolled.values()).count(key) > 1:
                raise InputError(f"{name!r} has another school's key. Each needs its own folder.")
        self._set_enrolled(enrolled)

    def revoke(self, name: str) -> None:
        enrolled = self.settings().enrolled
        if enrolled.pop(name, None) is None:
            raise InputError(
                f"{name!r} is not enrolled. These are: {', '.join(enrolled) or 'none'}."
            )
        self._set_enrolled(enrolled)

    def _set_enrolled(self, enrolled: dict[str, str]) -> None:
        self.settings().model_copy(update={"enrolled": enrolled}).write(self._settings_file)
