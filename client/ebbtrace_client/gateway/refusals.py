"""Why a gateway turns a device's request away."""

from enum import Enum


class Reason(Enum):
    """The API's name for each is its own in lower case, and its value is the HTTP status."""

    MALFORMED = 400
    TICKET = 401
    BUDGET = 403
    REPLAYED = 409
    LATE = 410
    TOO_LARGE = 413
    TOO_OFTEN = 429
    UNAVAILABLE = 503


class RefusedError(Exception):
    def __init__(self, reason: Reason, detail: str, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.reason, self.retry_after = reason, retry_after
