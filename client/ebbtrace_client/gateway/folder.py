"""A gateway's folder: all that a school's holds, and its certificate, store and gateway.json."""

from contextlib import suppress
from pathlib import Path

from ebbtrace.errors import InputError, command_line
from ebbtrace.federation import certificates
from ebbtrace.federation.gateway_file import GatewayFile
from ebbtrace.federation.invitation import Invitation, Request
from ebbtrace.progress import logger
from ebbtrace.storage.documents import DamagedError
from ebbtrace.storage.locks import exclusive, is_held
from ebbtrace.storage.outputs import OWNER_ONLY, write_bytes
from ebbtrace_client.gateway import periods
from ebbtrace_client.gateway.settings import Listening, host_in
from ebbtrace_client.gateway.store import Store
from ebbtrace_client.school.folder import SchoolFolder
from ebbtrace_client.school.outgoing.ledger import NEW_PERIOD
from ebbtrace_client.school.policy import Policy

_WHO = "Devices"


class GatewayFolder(SchoolFolder):
    role = "gateway"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.app_file = path / "gateway.json"
        self.listening_file = path / "listening.json"

    def store(self) -> Store:
        return Store(self.path)

    def set_up(
        self,
        invitation: Invitation,
        name: str,
        policy: Policy,
        url: str | None = None,
        *,
        certificate: Path | None = None,
        key: Path | None = None,
        authority: Path | None = None,
        force: bool = False,
    ) -> Request:
        """Join, and make what devices need. A store and a certificate that still fits are kept."""
        if bool(certificate) != bool(key) or (authority and not key):
            raise InputError("--certificate and --key go together, and --authority needs both.")
        earlier = None
        with suppress(InputError):
            earlier = Listening.read(self.listening_file)
        url = (url or (earlier.url if earlier else "")).removesuffix("/")
        if not url:
            raise InputError("Say where devices reach this machine, with --url https://HOST:PORT.")
        host, new_key = host_in(url), None
        if certificate and key:
            listening = _own(url, certificate, key, authority)
        elif earlier and not (fault := self._fault(host, earlier)):
            listening = earlier.model_copy(update={"url": url})
        elif earlier and not earlier.is_self_signed:
            raise InputError(f"{fault} Give one that fits, with --certificate and --key.")
        else:
            issued, new_key = certificates.issue(host, certificates.GATEWAY)
            listening = Listening(url=url, authority=issued)

        is_new = not (self.has_joined() or self._ledger_file.exists())
        request = self.join(invitation, name, policy, force)
        with exclusive(self.path):
            if new_key:
                write_bytes(self.path / listening.key, new_key, OWNER_ONLY)
                write_bytes(self.path / listening.certificate, issued.encode())
            listening.write(self.listening_file)
            # Any other folder that lacks its store has lost it, and must be recovered.
            if is_new:
                periods.begin(self.path)
            self.write_app_file()
        return request

    def listening(self) -> Listening:
        return Listening.read_kept(self._joined(self.listening_file), self._readdressing)

    def check_certificate(self) -> None:
        listening = self.listening()
        if fault := self._fault(host_in(listening.url), listening):
            raise DamagedError(f"{fault} {self._readdressing()}")

    def write_app_file(self) -> None:
        """Make gateway.json from the folder's other files, and say if apps need it anew."""
        invitation, listening = self.invitation(), self.listening()
        wanted = GatewayFile(
            url=listening.url,
            authority=listening.authority,
            federation=invitation.fingerprint,
            gateway=self.name(),
            period=periods.current(self.path),
        )
        if (earlier := self._shipped()) != wanted:
            wanted.write(self.app_file)
            if earlier:
                files = "--gateway", self.app_file, "--invitation", "INVITATION"
                logger.warning(
                    "%s has changed. Ship it with the app, by `%s`.",
                    self.app_file,
                    command_line("export", "MODEL", "--out", "BUNDLE", *files),
                )

    def renew(self, force: bool = False) -> None:
        """Begin a new period, in which each learner has a whole budget."""
        self.invitation()
        with exclusive(self.path):
            ledger = self.ledger()
            periods.renew(self.path, force)
            ledger.record(NEW_PERIOD)
            self.write_app_file()

    def recover(self, force: bool = False) -> None:
        """Carry on after a loss or a restore, with this period's budget counted as spent."""
        self.invitation()
        try:
            self.ledger()
        except DamagedError:
            self.recover_ledger()
            force = True
        with exclusive(self.path):
            with suppress(DamagedError):
                periods.check(self.path)
                if not force:
                    raise InputError(
                        f"The store and the ledger in {self.path} are whole, so there is nothing "
                        "to recover. If the whole folder is from a backup, add --force."
                    )
            shipped = self._shipped()
            known = sum(entry.kind == NEW_PERIOD for entry in self.ledger().entries)
            periods.recover(self.path, max(known, shipped.period if shipped else 1))
            self.write_app_file()

    def status(self) -> dict[str, object]:
        """Give the facts of a gateway that could run. Otherwise the error says what to mend."""
        invitation, outcome = self.invitation(), self.outcome()
        self.check_certificate()
        self.ledger()
        self.key()
        periods.check(self.path)
        return {
            "name": self.name(),
            "running": is_held(self.path),
            **self.listening().summary(),
            "coordinator": invitation.address,
            "invitation_fingerprint": invitation.fingerprint,
            "period": periods.current(self.path),
            **self.store().summary(),
            **self.learners_total(),
            "model_of_run": outcome.run if outcome else None,
        }

    def learners_total(self) -> dict[str, object]:
        return {"largest_share_spent": self.store().largest_total()}

    def _shipped(self) -> GatewayFile | None:
        with suppress(InputError):
            return GatewayFile.read(self.app_file)
        return None

    def _fault(self, host: str, listening: Listening) -> str | None:
        files = listening.files_in(self.path)
        return certificates.fault_in(host, *files, listening.authority, _WHO)

    def _readdressing(self) -> str:
        again = self._join_again(self._invitation_file, "--url", "URL")
        return f"Run `{again}`, with --certificate and --key if you use your own. The store stays."


def _own(url: str, certificate: Path, key: Path, authority: Path | None) -> Listening:
    host, trusted = host_in(url), None
    if authority:
        trusted = certificates.check_own(host, certificate, key, authority, _WHO)
    elif fault := certificates.fault_in(host, certificate, key, None, _WHO):
        raise InputError(f"{fault} If no public authority signed it, add --authority.")
    return Listening(
        url=url, certificate=certificate.absolute(), key=key.absolute(), authority=trusted
    )
