"""A stand-in for the part of a kubelet that streams, on loopback, for one real API server.

| Request | What happens |
| --- | --- |
| A log | One line that names the container and the query. If followed, `last` comes at `go_on()` |
| exec | The command runs on this machine, in `folder` |
| attach | The container is a `tr`, which answers in upper case |
| port-forward | Each port answers a line with its own number and that line |
"""

import asyncio
import json
import ssl
import threading
from asyncio.subprocess import PIPE
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from websockets.frames import Frame, Opcode
from websockets.utils import accept_key

from tests.support import spdy


class StreamingKubelet:
    def __init__(self, folder):
        self.folder = folder
        self.port = 0
        #: The path of each request so far, and of those whose connection is still open.
        self.paths, self.open = [], []
        self._goes_on = asyncio.Event()

    def go_on(self):
        self._loop.call_soon_threadsafe(self._goes_on.set)
        self._loop.call_soon_threadsafe(self._goes_on.clear)

    def serve(self, cluster, node):
        cluster.set_status(
            node,
            addresses=[{"type": "InternalIP", "address": "127.0.0.1"}],
            daemonEndpoints={"kubeletEndpoint": {"Port": self.port}},
        )

    async def _run(self, tls, started):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._answer, "127.0.0.1", 0, ssl=tls)
        self.port = server.sockets[0].getsockname()[1]
        started.set()
        await self._stopping.wait()
        server.close()

    async def _answer(self, reader, writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            url = urlsplit(first.split()[1])
            headers = {name.lower(): value for name, value in (it.split(": ", 1) for it in lines)}
            self.paths.append(url.path)
            self.open.append(url.path)
            try:
                await self._dispatch(url, headers, reader, writer)
            finally:
                self.open.remove(url.path)
        writer.close()

    async def _dispatch(self, url, headers, reader, writer):
        _, operation, subject = url.path.split("/", 2)
        query = parse_qs(url.query, keep_blank_values=True)
        if operation == "containerLogs":
            await self._log(subject, url.query, reader, writer)
        elif headers["upgrade"] == "websocket":
            await self._exec_over_websocket(query["command"], headers, writer)
        else:
            is_forward = operation == "portForward"
            protocol = "portforward.k8s.io" if is_forward else "v4.channel.k8s.io"
            _switch(writer, "SPDY/3.1", f"X-Stream-Protocol-Version: {protocol}")
            connection = spdy.Connection(reader, writer)
            work = _forward(connection) if is_forward else self._exec(query, connection)
            task = asyncio.create_task(work)
            try:
                await connection.run()
            finally:
                task.cancel()

    async def _log(self, subject, query, reader, writer):
        if "previous" in query and subject.endswith("/fresh"):
            text = b"previous terminated container not found"
            writer.write(b"HTTP/1.1 400 Bad Request\r\nContent-Length: %d\r\n\r\n" % len(text))
            writer.write(text)
            return
        writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        writer.write(f"{subject} {query}".strip().encode() + b"\n")
        if "follow" in query:
            waits = [asyncio.create_task(each) for each in (self._goes_on.wait(), reader.read())]
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            waits[0].cancel()
            writer.write(b"last\n")

    async def _exec(self, query, connection):
        count = 1 + len(query.keys() & {"input", "output", "error", "tty"})
        opened = [await connection.opened.get() for _ in range(count)]
        streams = {each.headers["streamtype"]: each for each in opened}
        process = await self._start(query.get("command", ["tr", "a-z", "A-Z"]))
        feeding = asyncio.create_task(_feed(streams.get("stdin"), process.stdin))
        try:
            outputs = {"stdout": process.stdout, "stderr": process.stderr}
            await asyncio.gather(*(_copy(it, streams.get(name)) for name, it in outputs.items()))
            await streams["error"].write(_status(await process.wait()))
            await streams["error"].end()
        finally:
            feeding.cancel()
            with suppress(ProcessLookupError):
                process.kill()

    async def _exec_over_websocket(self, command, headers, writer):
        accept = f"Sec-WebSocket-Accept: {accept_key(headers['sec-websocket-key'])}"
        _switch(writer, "websocket", accept, "Sec-WebSocket-Protocol: v4.channel.k8s.io")
        process = await self._start(command)
        output, _ = await process.communicate()
        for message in (b"\1" + output, b"\3" + _status(process.returncode)):
            writer.write(Frame(Opcode.BINARY, message).serialize(mask=False))

    async def _start(self, command):
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        return await asyncio.create_subprocess_exec(*command, cwd=self.folder, **pipes)


def _switch(writer, protocol, *headers):
    lines = ["HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", f"Upgrade: {protocol}"]
    writer.write("\r\n".join([*lines, *headers, "", ""]).encode())


def _status(code):
    details = {"causes": [{"reason": "ExitCode", "message": str(code)}]}
    failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": details}
    return json.dumps(failure if code else {"status": "Success"}).encode()


async def _feed(stream, pipe):
    with suppress(OSError):
        while stream and (data := await stream.read(65536)):
            pipe.write(data)
            await pipe.drain()
    pipe.close()


async def _copy(pipe, stream):
    while data := await pipe.read(32768):
        if stream:
            await stream.write(data)
    if stream:
        await stream.end()


async def _forward(connection):
    while True:
        error, data = await connection.opened.get(), await connection.opened.get()
        await data.write(f"{data.headers['port']} ".encode() + await data.readline())
        await data.end()
        await error.end()


@contextmanager
def streaming_kubelet(sandbox, cluster, folder):
    """It runs commands, so it accepts only the API server of `cluster`."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sandbox.folder / "tls.crt", sandbox.folder / "tls.key")
    tls.load_verify_locations(sandbox.folder / f"{cluster.name}-ca.crt")
    tls.verify_mode = ssl.CERT_REQUIRED
    kubelet, started = StreamingKubelet(folder), threading.Event()
    thread = threading.Thread(target=asyncio.run, args=(kubelet._run(tls, started),), daemon=True)
    thread.start()
    started.wait()
    try:
        yield kubelet
    finally:
        kubelet._loop.call_soon_threadsafe(kubelet._stopping.set)
        thread.join()
