"""The base class of all errors that are shown to users."""


class KubeferryError(Exception):
    """Its text is one sentence that names the cause. It is shown without a traceback."""

    reason = "Error"
    #: Whether trying again, with nothing changed on the hub, could succeed.
    retryable = True
    #: The name of the unreachable cluster, if that is the cause.
    unreachable = ""
    #: Seconds until a non-retryable error is checked again. None means at the next change.
    due_in: float | None = None
    #: What a command exits with.
    exit_code = 1


class NotReadyYet(KubeferryError):
    """Something else has to happen first. The work is retried, but is not shown as failed."""

    reason = "Waiting"


class BadInput(KubeferryError):
    reason = "BadInput"
    retryable = False
