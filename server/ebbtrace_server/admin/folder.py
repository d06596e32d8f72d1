"""A federation's folder: its invitation, its certificate, and the schools that are let in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import UnsupportedAlgorithm
from filelock import FileLock
from pydantic import field_validator

from ebbtrace.errors import InputError, command_line
from ebbtrace.federation import certificates
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.devices import DeviceTerms
from ebbtrace.federation.invitation import Invitation, Request, read_public_key, split_address
from ebbtrace.federation.rounds.apart import refuse_long_reports
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.terms import Terms
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum, Stated
from ebbtrace.progress import logger
from ebbtrace.storage.documents import DamagedError, Document, explaining
from ebbtrace.storage.locks import exclusive
from ebbtrace.storage.outputs import OWNER_ONLY, write_bytes
from ebbtrace_server.network.device_keys import DeviceSecrets

MOST_SCHOOLS = 300
"""This is the largest federation that has been run."""
_EDITING = "settings-lock"
# A run reads the enrolment every second.
_read_key = lru_cache(maxsize=MOST_SCHOOLS)(read_public_key)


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

    @field_validator("enrolled")
    @classmethod
    def _check_keys(cls, enrolled: dict[str, str]) -> dict[str, str]:
        for name, key in enrolled.items():
            try:
                _read_key(key)
            except (ValueError, UnsupportedAlgorithm):
                raise ValueError(f"the key of {name} is damaged") from None
        return enrolled

    @property
    def has_own_certificate(self) -> bool:
        return self.key.is_absolute()


class Course(Document):
    """What the curriculum states beyond names. No round needs it, so no invitation carries it."""

    stated: Stated


class FederationFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.invitation_file = path / "invitation.json"
        self.course_file = path / "course.json"
        self.secrets_file = path / "device-keys.json"
        self.model_file = path / "shared.ebb"
        self.run_file = path / "run.json"
        self.settings_file = path / "federation.json"

    def exists(self) -> bool:
        """Say whether a federation was made here, even if it has since lost a file."""
        others = self.run_file, self.path / Federation().certificate, self.path / _EDITING
        has_traces = self.invitation_file.exists() and any(path.exists() for path in others)
        return self.settings_file.exists() or self.run_file.exists() or has_traces

    def settings(self) -> Federation:
        if not self.exists():
            raise InputError(
                f"{self.path} holds no federation. `ebbtrace server create` makes one."
            )
        return Federation.read_kept(self.settings_file, self._recovering)

    def invitation(self) -> Invitation:
        self.settings()
        return self.issued_invitation()

    def issued_invitation(self) -> Invitation:
        """Read the invitation, whatever has become of the other files."""
        remedy = (
            "Each school that joined has the same file: ask one for its invitation.json, and put "
            f"it at {self.invitation_file}. `server status` then shows its fingerprint, to compare "
            "with another school's. Or repeat `server create` with every option and --force."
        )
        return Invitation.read_kept(self.invitation_file, lambda: remedy)

    def curriculum(self) -> Curriculum:
        """Give the invitation's curriculum with what its table stated, for the shared model."""
        names = self.invitation().curriculum
        remedy = "Repeat `server create` with every option and --force. Schools need do nothing."
        if not self.course_file.exists():
            logger.info(
                "Without %s, the model has no order, difficulties or wording from its table. %s",
                *(self.course_file, remedy),
            )
            return names
        stated = Course.read_kept(self.course_file, lambda: remedy).stated
        return names.model_copy(update={"stated": stated.within(names.concepts, names.items)})

    def device_secrets(self) -> DeviceSecrets | None:
        """Give the private halves of the invitation's keys for devices, if it has any."""
        if (public := self.invitation().device_keys) is None:
            return None
        remedy = (
            "Restore it from a backup. Or repeat `server create` with every option and --force: "
            "each member must then join again, and each app must ship its new gateway.json."
        )
        secrets = DeviceSecrets.read_kept(self.secrets_file, lambda: remedy)
        if secrets.public() != public:
            raise DamagedError(f"{self.secrets_file} has other keys than the invitation. {remedy}")
        return secrets

    def _kept_secrets(self) -> DeviceSecrets | None:
        with suppress(DamagedError):
            return DeviceSecrets.read_kept(self.secrets_file, str)
        return None

    def certificate_fault(self, settings: Federation, host: str, authority: str) -> str | None:
        files = self.path / settings.certificate, self.path / settings.key
        return certificates.fault_in(host, *files, authority)

    def check_certificate(self) -> None:
        settings, invitation = self.settings(), self.invitation()
        host = split_address(invitation.address)[0]
        if fault := self.certificate_fault(settings, host, invitation.authority):
            remedy = self.own_remedy() if settings.has_own_certificate else self._recovering()
            raise DamagedError(f"{fault} {remedy}")

    def own_remedy(self) -> str:
        options = "--certificate", "CERTIFICATE", "--key", "KEY"
        return (
            "This federation uses your own certificate. Give one that the invitation's authority "
            f"signed, with `{command_line('server', 'recover', self.path, *options)}`. For "
            "another authority, repeat `server create` with every option and --force."
        )

    def _recovering(self) -> str:
        recover = command_line("server", "recover", self.path)
        return f"Restore it from a backup, or run `{recover}`, which says what is then left to do."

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
        gateways: Sequence[str] = (),
        own: OwnCertificate | None = None,
        force: bool = False,
    ) -> Invitation:
        """Make the federation, or give it new terms. Members that stay keep their enrolment."""
        if len(members) > MOST_SCHOOLS:
            raise InputError(
                f"A federation takes up to {MOST_SCHOOLS} schools, not {len(members):,}. "
                "Let schools that share an office join as one, or make two federations."
            )
        exists, host, key = self.exists(), split_address(address)[0], None
        if exists and not force:
            self.settings()
            raise InputError(f"{self.path} holds a federation. Add --force to give it new terms.")
        if not exists and self.path.exists() and any(self.path.iterdir()):
            raise InputError(f"{self.path} holds other files. Give the federation its own folder.")
        if own:
            authority = certificates.check_own(host, *own)
            settings = Federation(certificate=own.certificate.absolute(), key=own.key.absolute())
        elif exists and (kept := self._working_certificate(host)):
            authority, settings = kept
        else:
            (authority, key), settings = certificates.issue(host), Federation()
        secrets = self._kept_secrets() or DeviceSecrets.new() if gateways else None
        with explaining("These terms do not work"):
            terms = Terms.of(
                curriculum,
                Architecture(),
                len(members),
                budget,
                rounds,
                quorum,
                0 if gateways and len(members) == 1 else colluders,
                devices=DeviceTerms(gateways=len(gateways)) if gateways else None,
            )
            invitation = Invitation(
                address=address,
                members=tuple(members),
                terms=terms,
                authority=authority,
                curriculum=curriculum.model_copy(update={"stated": Stated()}),
                gateways=tuple(gateways),
                device_keys=secrets.public() if secrets else None,
            )

        if gateways:
            refuse_long_reports(Setting(curriculum, terms), "leave out --gateway")
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        with exclusive(self.path), self.editing():
            earlier = self.whole_settings()
            if exists and not earlier:
                logger.warning("The enrolments were lost, so enrol every school again.")
            known = earlier.enrolled if earlier else {}
            enrolled = {name: known[name] for name in invitation.members if name in known}
            if key:
                write_bytes(self.path / settings.key, key, OWNER_ONLY)
                write_bytes(self.path / settings.certificate, authority.encode())
            if secrets:
                secrets.write(self.secrets_file, OWNER_ONLY)
            invitation.write(self.invitation_file)
            Course(stated=curriculum.stated).write(self.course_file)
            settings.model_copy(update={"enrolled": enrolled}).write(self.settings_file)
        return invitation

    def whole_settings(self) -> Federation | None:
        with suppress(DamagedError):
            return Federation.read_kept(self.settings_file, str)
        return None

    def _working_certificate(self, host: str) -> tuple[str, Federation] | None:
        """Give the authority and the files that schools trust now, if they work for `host`."""
        settings = self.whole_settings() or Federation()
        try:
            invitation = self.issued_invitation()
        except DamagedError:
            own = self.path / settings.certificate
            if settings.has_own_certificate:
                raise InputError("Give --certificate, --key and --authority again.") from None
            authority = own.read_text("ascii", "ignore") if own.exists() else ""
        else:
            authority = invitation.authority
            if split_address(invitation.address)[0] != host:
                return None
        fault = self.certificate_fault(settings, host, authority)
        if fault and settings.has_own_certificate:
            raise DamagedError(f"{fault} {self.own_remedy()}")
        if fault:
            logger.warning("%s The new invitation has a new certificate.", fault)
        return None if fault else (authority, settings)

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
        with self.editing():
            settings = self.settings()
            yield settings.enrolled
            settings.write(self.settings_file)

    def editing(self) -> FileLock:
        # A run holds the folder's lock. Without this second one, an enrolment could undo a revoke.
        return FileLock(self.path / _EDITING, mode=OWNER_ONLY)
