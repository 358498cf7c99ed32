"""The waits that follow the last fault."""

import time

_POLL_SECONDS = 0.2


def await_none(complaints, seconds, when):
    """Returns how long it took until `complaints` gave none."""
    started = time.monotonic()
    while True:
        found, taken = complaints(), time.monotonic() - started
        assert taken <= seconds, f"{seconds} s {when}: {'; '.join(found) or 'only just in sync'}"
        if not found:
            return taken
        time.sleep(_POLL_SECONDS)


def await_silence(writes, length, seconds):
    """`writes` gives all writes so far, by cluster. They must stop, for `length` seconds."""
    started = changed_at = time.monotonic()
    earlier = writes()
    while time.monotonic() - changed_at < length:
        time.sleep(_POLL_SECONDS)
        if (latest := writes()) != earlier:
            news = {name: each[len(earlier[name]) :] for name, each in latest.items()}
            earlier, changed_at = latest, time.monotonic()
            assert changed_at - started <= seconds, f"writes go on after {seconds} s: {news}"
