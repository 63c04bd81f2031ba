"""The library's errors as exceptions."""

import errno


class EndOfStream(EOFError):
    """The last producer left. The consumer may wait on for another."""

    __module__ = "gpuring"


class ProducerCrashedError(OSError):
    """A producer died, or ended its stream as failed. The consumer may wait on for another."""

    __module__ = "gpuring"


class RingReplacedError(OSError):
    """Another ring has taken this one's name. Open the name again."""

    __module__ = "gpuring"


class HoldLimitError(OSError):
    """Open frames, or views of closed ones, leave no room for another frame."""

    __module__ = "gpuring"


class ClosedError(ValueError):
    """Callers see a ValueError, as with a closed file."""


_CLASSES: dict[int, type[OSError]] = {
    errno.EOWNERDEAD: ProducerCrashedError,
    errno.ESTALE: RingReplacedError,
    errno.ENOBUFS: HoldLimitError,
}


def is_failing_status(code: object) -> bool:
    """For an argument of sys.exit()."""
    return code is not None and not (isinstance(code, int) and code == 0)


def is_failure(error: object) -> bool:
    """Whether this exception makes a stream that it cuts short a failed one.

    Ctrl-C and cancellation are not Exceptions. A relay's source may simply have ended.
    """
    if isinstance(error, SystemExit):
        return is_failing_status(error.code)
    return isinstance(error, Exception) and not isinstance(error, EndOfStream)


def from_errno(code: int, message: str) -> Exception:
    if code == errno.EPIPE:
        return EndOfStream(message)
    if code in (errno.EINVAL, errno.ENAMETOOLONG):
        return ValueError(message)
    if code == errno.ECANCELED:  # the binding interrupts a wait only to close its handle
        return ClosedError("the producer, consumer, set, client or server is closed")
    return _CLASSES.get(code, OSError)(code, message)
