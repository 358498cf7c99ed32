"""Evaluates users' CEL expressions at a bounded cost.

The CEL runtime limits iterations, but not memory or CPU time. So expressions run in a child
process, which the kernel kills when it exceeds either limit.
"""

import re
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import orjson

from kubeferry.core.errors import BadInput

CPU_SECONDS = 0.5
#: The child shares its container's memory, 512 MiB in the chart, with the process that starts it.
MEMORY_MIB = 96
_TOO_COSTLY = f"it costs more than {CPU_SECONDS} s of CPU or {MEMORY_MIB} MiB of memory"
# An error may quote a string that the expression has built.
_MAX_ERROR_LENGTH = 500
_BUILT_IN_NAMES = {"bool", "bytes", "double", "dyn", "int", "list", "map", "null_type", "string"}
_BUILT_IN_NAMES |= {"optional", "optional_type", "strings", "type", "uint"}
_lock = threading.Lock()


@lru_cache(maxsize=1024)
def compile_error(expression: str) -> str:
    """Returns why the expression does not compile, or "" if it does."""
    return str(_ask(expression, None).get("error", ""))


def is_true(expression: str, variables: Mapping[str, object]) -> bool:
    """Raises BadInput if the expression fails on these variables."""
    answer = _ask(expression, variables)
    if "error" in answer:
        raise BadInput(answer["error"])
    return bool(answer["value"])


def _ask(expression: str, variables: Mapping[str, object] | None) -> dict[str, Any]:
    # Send only the fields that the expression mentions, to save the child's memory.
    used = variables and {name: variables[name] for name in _names(expression) & variables.keys()}
    request = orjson.dumps([expression, used]) + b"\n"
    with _lock:
        # Earlier expressions may have filled the child's memory, so a new child gets a second try.
        is_new = not _child.cache_info().currsize
        reply = _send(request) or (b"" if is_new else _send(request))
    return dict(orjson.loads(reply)) if reply else {"error": _TOO_COSTLY}


def _send(request: bytes) -> bytes:
    """Returns the child's reply, or nothing if the child has ended."""
    child = _child()
    assert child.stdin
    assert child.stdout
    with suppress(BrokenPipeError):
        child.stdin.write(request)
        child.stdin.flush()
        if reply := child.stdout.readline():
            return reply
    child.communicate()
    _child.cache_clear()
    return b""


def _names(expression: str) -> set[str]:
    """Returns each identifier in the expression. Any of them may be a top-level field."""
    return set(re.findall(r"[A-Za-z_]\w*", expression)) - _BUILT_IN_NAMES


@cache
def _child() -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-m", __name__]
    # In a session of its own, so that Ctrl-C does not reach it. It ends when its input does.
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    )


def _serve() -> None:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_optional, ext_strings

    extensions = [ext_optional.ExtOptional(), ext_strings.ExtStrings()]

    # A compiled expression takes up to 1 MiB.
    @lru_cache(maxsize=64)
    def compiled(expression: str) -> Any:
        variables = dict.fromkeys(_names(expression), cel.Type.DYN)
        return cel.NewEnv(variables=variables, extensions=extensions).compile(expression)

    def answer(expression: str, variables: dict[str, object] | None) -> dict[str, object]:
        program = compiled(expression)
        result = None if variables is None else program.eval(data=variables)
        kind = result.type() if result else program.return_type()
        if result and kind == cel.Type.ERROR:
            raise RuntimeError(result.value())
        if kind != cel.Type.BOOL and kind != cel.Type.DYN:
            raise RuntimeError(f"it gives {str(kind).lower()}, not true or false")
        return {"value": result and result.value()}

    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MIB << 20, MEMORY_MIB << 20))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for line in sys.stdin.buffer:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            reply = answer(*orjson.loads(line))
        except MemoryError:
            # Exit and let a new child take over, because this one may have leaked memory.
            return
        except Exception as error:
            first_line = str(error)[:_MAX_ERROR_LENGTH].partition("\n")[0]
            reply = {"error": re.sub(r"^([A-Z_]+: )+(<input>:)?| \[[A-Z_]+\]$", "", first_line)}
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(orjson.dumps(reply) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
