"""As much of a SPDY/3.1 server as kubectl's exec, attach and port-forward need."""

import asyncio
import mmap
import struct
import zlib
from functools import cache

from kubeferry.sandbox import binaries

_SYN_STREAM, _SYN_REPLY, _RST_STREAM, _PING = 1, 2, 3, 6
_FIN = 1


@cache
def _dictionary():
    """The protocol's fixed zlib dictionary, which kubectl contains."""
    with (
        binaries.find("kubectl").open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as program,
    ):
        start = program.rfind(b"\0\0\0\x07options\0\0\0\x04head")
        return program[start : start + 1423]


class Stream(asyncio.StreamReader):
    def __init__(self, connection, number, headers):
        super().__init__()
        self._writer, self._number, self.headers = connection, number, headers

    async def write(self, data, flags=0):
        self._writer.write(struct.pack(">II", self._number, flags << 24 | len(data)) + data)
        await self._writer.drain()

    async def end(self):
        await self.write(b"", _FIN)


class Connection:
    def __init__(self, reader, writer):
        self._reader, self._writer = reader, writer
        self._inflate = zlib.decompressobj(zdict=_dictionary())
        self._deflate = zlib.compressobj(zdict=_dictionary())
        self._streams = {}
        #: The streams that the client has opened.
        self.opened = asyncio.Queue()

    async def run(self):
        """Raises once the client has closed the connection."""
        while True:
            first, second = struct.unpack(">II", await self._reader.readexactly(8))
            flags, body = second >> 24, await self._reader.readexactly(second & 0xFFFFFF)
            if not first >> 31:
                self._streams[first].feed_data(body) if body else None
                self._streams[first].feed_eof() if flags & _FIN else None
            elif (kind := first & 0xFFFF) == _SYN_STREAM:
                self._accept(body)
            elif kind == _RST_STREAM:
                self._streams[int.from_bytes(body[:4])].feed_eof()
            elif kind == _PING:
                self._control(_PING, body)

    def _accept(self, body):
        block, words = self._inflate.decompress(body[10:])[4:], []
        while block:
            end = 4 + int.from_bytes(block[:4])
            words.append(block[4:end].decode())
            block = block[end:]
        number, headers = int.from_bytes(body[:4]), dict(zip(words[::2], words[1::2], strict=True))
        self._streams[number] = Stream(self._writer, number, headers)
        no_headers = self._deflate.compress(bytes(4)) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
        self._control(_SYN_REPLY, body[:4] + no_headers)
        self.opened.put_nowait(self._streams[number])

    def _control(self, kind, body):
        self._writer.write(struct.pack(">HHI", 0x8003, kind, len(body)) + body)
