"""One container's log, read as it arrives."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from kubeferry.core.keys import Object
from kubeferry.kube.stream import Stream

# A longer line is cut into several, so that a log without line feeds cannot fill the memory.
_LONGEST_LINE = 1 << 20
# A followed container may be silent for days. This is about the longest that `poll` can wait.
_SILENCE_SECONDS = 2_000_000


@dataclass(frozen=True)
class LogOptions:
    container: str = ""
    follow: bool = False
    tail: int | None = None
    previous: bool = False
    timestamps: bool = False

    @property
    def query(self) -> Object:
        flags = (name for name in ("follow", "previous", "timestamps") if getattr(self, name))
        tail = "" if self.tail is None else str(self.tail)
        return {"container": self.container, "tailLines": tail, **dict.fromkeys(flags, "true")}


def read_lines(stream: Stream, options: LogOptions, timeout: float) -> Iterator[list[str]]:
    """Yields batches of lines. `timeout` limits each wait for data, unless following."""
    rest, silence = b"", _SILENCE_SECONDS if options.follow else timeout
    stream.allow(silence)
    try:
        with closing(stream.chunks()) as chunks:
            for chunk in chunks:
                stream.allow(silence)
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > _LONGEST_LINE:
                    lines, rest = [*lines, rest], b""
                if lines:
                    yield list(map(_decoded, lines))
    except Exception:
        # Yield the unfinished line too, because it may explain the failure.
        yield from _unfinished(rest)
        raise
    yield from _unfinished(rest)


def _unfinished(rest: bytes) -> list[list[str]]:
    return [[_decoded(rest)]] if rest else []


def _decoded(line: bytes) -> str:
    return line.removesuffix(b"\r").decode(errors="backslashreplace")
