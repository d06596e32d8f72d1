"""gateway.json, which says where a gateway is, and all that a bundle then trusts."""

from pathlib import Path
from typing import Literal, Self

from ebbtrace.errors import InputError
from ebbtrace.federation.invitation import Invitation
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.storage.documents import Document, Record


class GatewayFile(Document):
    """A gateway writes this. With a say in the keys too, it could open both shares of a report."""

    format: Literal["ebbtrace-gateway"] = "ebbtrace-gateway"
    url: str
    authority: str | None
    federation: str
    """The fingerprint of the invitation that it joined with."""
    gateway: str
    period: int


class Gateway(Record):
    """What that file says, with the keys and the terms of the coordinator's own invitation."""

    url: str
    authority: str | None
    federation: str
    gateway: str
    period: int
    curriculum: Curriculum
    """Devices take part by this, whatever their own model lists."""
    architecture: Architecture
    signing_key: str
    sealing_key: str
    epsilon: float
    delta: float

    @classmethod
    def read(cls, gateway_file: Path, invitation_file: Path) -> Self:
        place, invitation = GatewayFile.read(gateway_file), Invitation.read(invitation_file)
        keys, budget = invitation.device_keys, invitation.terms.budget
        if not (keys and budget and place.federation == invitation.fingerprint):
            raise InputError(
                f"{gateway_file} is of the invitation {place.federation}, and {invitation_file} "
                f"is {invitation.fingerprint}. Ask the coordinator for its current invitation, and "
                "have the gateway join with that."
            )
        return cls(
            **place.model_dump(exclude={"format", "version"}),
            curriculum=invitation.curriculum,
            architecture=invitation.terms.architecture,
            signing_key=keys.signing,
            sealing_key=keys.sealing,
            epsilon=budget.epsilon,
            delta=budget.delta,
        )
