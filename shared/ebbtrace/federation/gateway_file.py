"""gateway.json, which tells an app of its gateway and of the coordinator's keys."""

from typing import Literal

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.storage.documents import Document


class Gateway(Document):
    """An app ships with this file. It holds no secret, and all that a device will trust."""

    format: Literal["ebbtrace-gateway"] = "ebbtrace-gateway"
    url: str
    authority: str | None
    federation: str
    gateway: str
    curriculum: Curriculum
    """The invitation's. Devices take part by it, whatever their own model lists."""
    architecture: Architecture
    signing_key: str
    sealing_key: str
    epsilon: float
    delta: float
    period: int
