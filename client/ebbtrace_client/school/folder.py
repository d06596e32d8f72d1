"""A school's folder: its key, its policy, its ledger, and the invitation that it accepted."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ebbtrace.errors import InputError, command_line
from ebbtrace.federation.invitation import Invitation, Request, private_pem, public_pem
from ebbtrace.progress import logger
from ebbtrace.storage.documents import DamagedError, Document
from ebbtrace.storage.locks import exclusive
from ebbtrace.storage.outputs import OWNER_ONLY, write_bytes
from ebbtrace_client.school.outgoing.ledger import Ledger
from ebbtrace_client.school.outgoing.lot import Lot
from ebbtrace_client.school.policy import Policy


class Outcome(Document):
    run: str
    comparison: dict[str, Any] | None = None
    """How the models compare. It is None until the shared model has been tuned and judged."""


class SchoolFolder:
    role = "school"
    """What messages call the member, and the first word of its commands."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.request_file = path / "request.json"
        self.roster_file = path / "roster.json"
        self.lot_file = path / "lot.json"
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
        self._check_role(invitation, name)
        policy.check(invitation.terms, self.role)
        if self.has_joined() and not force:
            raise InputError(f"{self.path} has joined already. Add --force to accept this instead.")
        strays = (path for path in self.path.glob("*.*") if path.stem != self._ledger_file.stem)
        if not self._ledger_file.exists() and not self.has_joined() and any(strays):
            raise InputError(
                f"{self.path} holds other files. Give the {self.role} a folder of its own."
            )
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        with exclusive(self.path):
            had_joined = self.has_joined()
            if not (self._ledger_file.exists() or had_joined):
                Ledger.begin(self._ledger_file)
            if not self._key_file.exists():
                key = ec.generate_private_key(ec.SECP384R1())
                write_bytes(self._key_file, private_pem(key), OWNER_ONLY)
                if had_joined:
                    logger.warning("%s", self._steps_for_a_new_key(name))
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
        # A folder that has lost its policy must not pass for a new one, which takes the default.
        has_ledger = any(self._ledger_file.with_suffix(s).exists() for s in (".jsonl", ".seal"))
        has_key = self._key_file.exists() or self.request_file.exists()
        return self._policy_file.exists() or (has_ledger and has_key)

    def policy_with(self, **settings: float | None) -> Policy:
        """Give the policy with these settings. A lost one is replaced only if they restate it."""
        if not self.has_joined():
            return Policy().changed(**settings)
        try:
            return self.policy().changed(**settings)
        except DamagedError:
            if any(settings[name] is None for name in ("epsilon", "delta", "least_colluders")):
                raise
        policy = Policy().changed(**settings)
        logger.warning("The lost policy is replaced by: %s.", " ".join(policy.options()))
        return policy

    def invitation(self) -> Invitation:
        invitation = Invitation.read_kept(self._joined(self._invitation_file), self._rejoining)
        self.policy().check(invitation.terms, self.role)
        if invitation.gateways:
            self._check_role(invitation, self.name())
        return invitation

    def _check_role(self, invitation: Invitation, name: str) -> None:
        """A learner who was in a member's log and on its devices would spend two budgets."""
        role = "gateway" if name in invitation.gateways else "school"
        if role != self.role:
            raise InputError(
                f"The invitation names {name} as a {role}, and a member has devices or a log, "
                f"never both. Use `ebbtrace {role}`, or ask the coordinator for another invitation."
            )

    def name(self) -> str:
        return Request.read_kept(self._joined(self.request_file), self._rewriting).school

    def policy(self) -> Policy:
        return Policy.read_kept(self._joined(self._policy_file), self._restating)

    def ledger(self) -> Ledger:
        policy, last = self.policy(), self.outcome()
        if last is None:
            return Ledger(self._ledger_file, policy, role=self.role)
        return Ledger(self._ledger_file, policy, last.run, bool(last.comparison), self.role)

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
        key, fault = None, "is damaged" if self._key_file.exists() else "is missing"
        # A key that may not be read is whole, and must not be replaced.
        with suppress(FileNotFoundError, ValueError, TypeError, UnsupportedAlgorithm):
            key = serialization.load_pem_private_key(self._key_file.read_bytes(), password=None)
        if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP384R1):
            return key
        first = f"delete {self._key_file} and " if self._key_file.exists() else ""
        raise DamagedError(
            f"{self._key_file} {fault}. Restore that file alone from a backup. Or {first}run "
            f"`{self._join_again(self._invitation_file)}`, which makes a new key and says how to "
            "enrol it. The ledger and the pins stay."
        )

    def _steps_for_a_new_key(self, name: str) -> str:
        request = self.named_request_file(name)
        return (
            f"This {self.role} has a new key. Send {request} to the coordinator, who runs "
            f"`{command_line('server', 'revoke', 'FOLDER', name)}` and then "
            f"`{command_line('server', 'enrol', 'FOLDER', request.name)}`. "
            "Every school must then agree to the new roster."
        )

    def _rejoining(self) -> str:
        return (
            "Ask the coordinator for the INVITATION again, compare its fingerprint, and run "
            f"`{self._join_again('INVITATION')}`. The key, policy, ledger and pins stay."
        )

    def _rewriting(self) -> str:
        return f"Run `{self._join_again(self._invitation_file)}` to write it again."

    def _restating(self) -> str:
        invitation: Path | str = "INVITATION"
        policy, source = Policy(), "the defaults"
        with suppress(InputError):
            policy = Policy.just_allowing(Invitation.read(self._invitation_file).terms)
            invitation, source = self._invitation_file, "the terms that it last accepted"
        return (
            f"Restore that file alone from a backup, or state the {self.role}'s policy again: "
            f"`{self._join_again(invitation, *policy.options())}`. Those values are {source}, so "
            f"check them against what the {self.role} decided. The key, ledger and pins stay."
        )

    def _join_again(self, invitation: Path | str, *options: str) -> str:
        name = "NAME"
        for path in (*self.path.glob("*-request.json"), self.request_file):
            with suppress(InputError):
                name = Request.read(path).school
        joining = self.role, "join", self.path, invitation
        return command_line(*joining, "--name", name, "--force", *options)

    def lot(self) -> Lot:
        return Lot.at(self.lot_file, private_pem(self.key()))

    def _joined(self, path: Path) -> Path:
        if not self.has_joined():
            raise InputError(
                f"{self.path} is not a {self.role}'s folder. `ebbtrace {self.role} join` makes one."
            )
        is_gateway = any((self.path / name).exists() for name in ("listening.json", "store.seal"))
        if (role := "gateway" if is_gateway else "school") != self.role:
            raise InputError(
                f"{self.path} is a {role}'s folder, and a member has devices or a log, never both. "
                f"Use `ebbtrace {role}`, or give the {self.role} a folder of its own."
            )
        return path
