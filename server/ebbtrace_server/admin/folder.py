"""A federation's folder: its invitation, its certificate, and the schools that are let in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.invitation import Invitation, Request, split_address
from ebbtrace.federation.terms import Terms
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.storage.documents import Document, explaining
from ebbtrace.storage.locks import exclusive
from ebbtrace.storage.outputs import OWNER_ONLY, write_bytes
from ebbtrace_server.network import certificates

MOST_SCHOOLS = 300
"""This is the largest federation that has been run."""


class OwnCertificate(NamedTuple):
    certificate: Path
    key: Path
    authority: Path


class Federation(Document):
    certificate: Path = Path("certificate.pem")
    key: Path = Path("key.pem")
    """Paths are relative to the folder. An operator's own files stay where they are renewed."""
    enrolled: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The public key of each enrolled school, by its name."""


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
        force: bool = False,
    ) -> Invitation:
        """Make the federation, or give it new terms. Members that stay keep their enrolment."""
        if len(members) > MOST_SCHOOLS:
            raise InputError(
                f"A federation takes up to {MOST_SCHOOLS} schools, not {len(members):,}. "
                "Let schools that share an office join as one, or make two federations."
            )
        exists, host, key = self._settings_file.exists(), split_address(address)[0], None
        if exists and not force:
            raise InputError(f"{self.path} holds a federation. Add --force to give it new terms.")
        if not exists and self.path.exists() and any(self.path.iterdir()):
            raise InputError(f"{self.path} holds other files. Give the federation its own folder.")
        if own:
            authority = certificates.check_own(host, *own)
            settings = Federation(certificate=own.certificate.absolute(), key=own.key.absolute())
        elif exists and split_address(self.invitation().address)[0] == host:
            authority, settings = self.invitation().authority, self.settings()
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
        with exclusive(self.path), self._editing():
            known = self.settings().enrolled if exists else {}
            enrolled = {name: known[name] for name in invitation.members if name in known}
            if key:
                write_bytes(self.path / settings.key, key, OWNER_ONLY)
                write_bytes(self.path / settings.certificate, authority.encode())
            invitation.write(self.invitation_file)
            settings.model_copy(update={"enrolled": enrolled}).write(self._settings_file)
        return invitation

    def enrol(self, requests: Sequence[Request]) -> None:
        members = self.invitation().members
        with self._enrolment() as enrolled:
            for request in requests:
                name, key = request.school, request.public_key
                if name not in members:
                    raise InputError(f"{name!r} is not in the invitation: {', '.join(members)}.")
                if enrolled.setdefault(name, key) != key:
                    raise InputError(f"{name!r} is enrolled with another key. Revoke that first.")
                if list(enrolled.values()).count(key) > 1:
                    raise InputError(f"{name!r} has another school's key. Each needs a folder.")

    def revoke(self, name: str) -> None:
        self.settings()
        with self._enrolment() as enrolled:
            if enrolled.pop(name, None) is None:
                raise InputError(f"{name!r} is not enrolled. These are: {', '.join(enrolled)}.")

    @contextmanager
    def _enrolment(self) -> Iterator[dict[str, str]]:
        with self._editing():
            settings = self.settings()
            yield settings.enrolled
            settings.write(self._settings_file)

    def _editing(self) -> FileLock:
        # A run holds the folder's lock. Without this second one, an enrolment could undo a revoke.
        return FileLock(self.path / "settings-lock", mode=OWNER_ONLY)
