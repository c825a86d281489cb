"""Refusals, each with its HTTP status. The detail names the cause and the remedy."""


class InsigniaError(Exception):
    """A request that could not be served."""

    status = 500

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail


class NotFound(InsigniaError):
    status = 404


class Conflict(InsigniaError):
    status = 409


class TooLarge(InsigniaError):
    status = 413


class UnsupportedMedia(InsigniaError):
    status = 415


class Invalid(InsigniaError):
    status = 422


class Unavailable(InsigniaError):
    status = 503


class DiskFull(InsigniaError):
    status = 507


class Unreachable(Unavailable):
    """Raised by the client: no answer came from the service at all."""


class JobFailed(InsigniaError):
    """Raised by the client: the job that it waited for failed or was cancelled."""


# One file is at fault: a run over many can name it and go on.
FILE_REFUSALS = (Invalid, TooLarge, UnsupportedMedia)
