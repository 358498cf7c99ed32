"""A real CoreDNS on loopback, which runs a tenant's Corefile, and the host's DNS for it to ask."""

import socketserver
import subprocess
import threading
from contextlib import contextmanager

import dns.message
import dns.query
import dns.rcode
import dns.rrset

from kubeferry.core.ports import LOOPBACK, free_port, listens
from kubeferry.modes.tenants.corefile import ADDRESS, UPSTREAM
from kubeferry.sandbox import binaries
from tests.support.waiting import eventually


class _Upstream(socketserver.BaseRequestHandler):
    def handle(self):
        data, connection = self.request
        query = dns.message.from_wire(data)
        reply, (question,) = dns.message.make_response(query), query.question
        name, records = question.name.to_text().lower(), self.server.records
        if name not in records:
            reply.set_rcode(dns.rcode.NXDOMAIN)
        while name in records:
            kind, *values = records[name]
            if kind in ("CNAME", question.rdtype.name):
                reply.answer.append(dns.rrset.from_text(name, 5, "IN", kind, *values))
            name = values[0] if kind == "CNAME" else None
        connection.sendto(reply.to_wire(), self.client_address)


class Resolver:
    def __init__(self, port):
        self._port = port

    def ask(self, name, kind="A"):
        """Returns the sorted values, or the code of an error. Like libc, it checks their owners."""
        reply = dns.query.udp(dns.message.make_query(name, kind), LOOPBACK, 10, self._port)
        if reply.rcode() != dns.rcode.NOERROR:
            return dns.rcode.to_text(reply.rcode())
        return sorted(each.to_text() for each in reply.resolve_chaining().answer or ())

    def search(self, name, searches):
        """Tries each domain of a Pod's search path, and then the name alone."""
        for candidate in (*(f"{name}.{domain}" for domain in searches), name):
            if (answer := self.ask(candidate)) != "NXDOMAIN":
                return answer
        return "NXDOMAIN"


@contextmanager
def coredns(folder, corefile, records):
    """`records` are the host's: by full name, a type and its values."""
    (folder / "Corefile").write_text(corefile)
    port = free_port()
    command = [binaries.find("coredns"), "-conf", folder / "Corefile", "-dns.port", str(port)]
    with socketserver.UDPServer((LOOPBACK, 0), _Upstream) as upstream:
        upstream.records = records
        threading.Thread(target=upstream.serve_forever, args=(0.02,), daemon=True).start()
        variables = {ADDRESS: LOOPBACK, UPSTREAM: f"{LOOPBACK}:{upstream.server_address[1]}"}
        with subprocess.Popen(command, env=variables) as process:
            try:
                eventually(lambda: process.poll() is not None or listens(port))
                assert process.poll() is None, "CoreDNS refuses the Corefile"
                yield Resolver(port)
            finally:
                process.kill()
                upstream.shutdown()
