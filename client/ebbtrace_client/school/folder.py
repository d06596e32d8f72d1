"""A school's folder: its key, its policy, its ledger, and the invitation that it accepted."""

import hashlib
import re
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ebbtrace.errors import InputError
from ebbtrace.federation.invitation import Invitation, Request, private_pem, public_pem
from ebbtrace.storage.documents import DamagedError, Document
from ebbtrace.storage.locks import exclusive
from ebbtrace.storage.outputs import OWNER_ONLY, write_bytes
from ebbtrace_client.school.outgoing.ledger import Ledger
from ebbtrace_client.school.policy import Policy


class Outcome(Document):
    run: str
    comparison: dict[str, Any] | None = None
    """How the models compare. It is None until the shared model has been tuned and judged."""


class SchoolFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.request_file = path / "request.json"
        self.roster_file = path / "roster.json"
        self.shared_file = path / "shared.ebb"
        self.tuned_file = path / "tuned.ebb"
        self.outcome_file = path / "outcome.json"
        self._invitation_file = path / "invitation.json"
        self._policy_file = path / "policy.json"
        self._key_file = path / "key.pem"
        self._ledger_file = path / "ledger.jsonl"

    def join(self, invitation: Invitation, name: str, policy: Policy, force: bool) -> Request:
        """Accept an invitation. A key and a ledger that are already here are always kept."""
        if name not in invitation.members:
            raise InputError(f"--name must be one of: {', '.join(invitation.members)}.")
        policy.check(invitation.terms)
        if self.has_joined() and not force:
            raise InputError(f"{self.path} has joined already. Add --force to accept this instead.")
        strays = (path for path in self.path.glob("*.*") if path.stem != self._ledger_file.stem)
        if not self._ledger_file.exists() and not self.has_joined() and any(strays):
            raise InputError(f"{self.path} holds other files. Give the school a folder of its own.")
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        with exclusive(self.path):
            if not (self._ledger_file.exists() or self.has_joined()):
                Ledger.begin(self._ledger_file)
            if not self._key_file.exists():
                key = ec.generate_private_key(ec.SECP384R1())
                write_bytes(self._key_file, private_pem(key), OWNER_ONLY)
            request = Request(school=name, public_key=public_pem(self.key().public_key()))
            for path in (self.request_file, self.named_request_file(name)):
                request.write(path)
            invitation.write(self._invitation_file)
            policy.write(self._policy_file, OWNER_ONLY)
        return request

    def named_request_file(self, name: str) -> Path:
        """Give the copy of the request whose name tells it from other schools'."""
        stem = "-".join(re.findall(r"\w+", name))[:50] or "school"
        return self.path / f"{stem}-request.json"

    def has_joined(self) -> bool:
        return self._policy_file.exists()

    def invitation(self) -> Invitation:
        invitation = Invitation.read(self._joined(self._invitation_file))
        self.policy().check(invitation.terms)
        return invitation

    def name(self) -> str:
        return Request.read(self._joined(self.request_file)).school

    def policy(self) -> Policy:
        return Policy.read(self._joined(self._policy_file))

    def ledger(self) -> Ledger:
        policy, last = self.policy(), self.outcome()
        if last is None:
            return Ledger(self._ledger_file, policy)
        return Ledger(self._ledger_file, policy, last.run, is_judged=bool(last.comparison))

    def recover_ledger(self) -> Path | None:
        """Replace a ledger that cannot be trusted. Gives a copy of it, unless it was missing."""
        policy, last = self.policy(), self.outcome()
        with exclusive(self.path):
            try:
                self.ledger()
            except DamagedError:
                return Ledger.recover(self._ledger_file, policy, last.run if last else None)
        raise InputError(f"The ledger in {self.path} is whole, so there is nothing to recover.")

    def outcome(self) -> Outcome | None:
        try:
            return Outcome.read(self.outcome_file) if self.outcome_file.exists() else None
        except DamagedError as error:
            raise InputError(f"{error} Delete it: the models and the ledger stay.") from error

    def key(self) -> ec.EllipticCurvePrivateKey:
        try:
            key = serialization.load_pem_private_key(self._key_file.read_bytes(), password=None)
        except (OSError, ValueError, TypeError):
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise InputError(f"{self._key_file} is not usable. Delete it, and join with --force.")
        return key

    def lot_secret(self) -> bytes:
        """Give the secret that draws the kept-back learners. Once made, it outlives the key."""
        path = self.path / "lot.secret"
        if not path.exists() or len(path.read_bytes()) != hashlib.sha256().digest_size:
            # As HMAC hashes a long key, this draws the same lots as the key itself.
            write_bytes(path, hashlib.sha256(private_pem(self.key())).digest(), OWNER_ONLY)
        return path.read_bytes()

    def _joined(self, path: Path) -> Path:
        if not self.has_joined():
            raise InputError(
                f"{self.path} is not a school's folder. `ebbtrace school join` makes one."
            )
        return path
