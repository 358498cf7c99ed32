"""Passes connections on, on loopback, with a delay. PORT TARGET MILLISECONDS"""

import asyncio
import sys
from contextlib import suppress

LOOPBACK = "127.0.0.1"
port, target, milliseconds = map(int, sys.argv[1:])


async def pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop, delay = asyncio.get_running_loop(), milliseconds / 2000
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            loop.call_later(delay, writer.write, data)
    loop.call_later(delay, writer.close)


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    their_reader, their_writer = await asyncio.open_connection(LOOPBACK, target)
    await asyncio.gather(pass_on(reader, their_writer), pass_on(their_reader, writer))


async def serve() -> None:
    await (await asyncio.start_server(relay, LOOPBACK, port)).serve_forever()


asyncio.run(serve())
