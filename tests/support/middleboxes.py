"""nginx as an ingress that terminates TLS, and Tinyproxy as a site's HTTP proxy."""

import os
import shutil
import socket

import pytest

from kubeferry.core import conda

# The headers are those that ingress-nginx sets for a WebSocket. All else is nginx's default.
_NGINX = """
daemon off;
user root;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path nginx; proxy_temp_path nginx;
    fastcgi_temp_path nginx; uwsgi_temp_path nginx; scgi_temp_path nginx;
    map $http_upgrade $connection_upgrade {{ default upgrade; "" ""; }}
    server {{
        listen {address[0]}:{address[1]} ssl;
        ssl_certificate {certificate}.crt;
        ssl_certificate_key {certificate}.key;
        location / {{
            proxy_pass http://{backend[0]}:{backend[1]};
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $connection_upgrade;
        }}
    }}
}}
"""
_TINYPROXY = """
Listen {address[0]}
Bind {address[0]}
Port {address[1]}
ConnectPort 443
BasicAuth site hunter2
"""


def needs(missing):
    """Skips the test if something is missing, or fails it in CI."""
    if missing:
        (pytest.fail if os.environ.get("REQUIRE_NAMESPACES") else pytest.skip)(missing)


def find_programs():
    """Call it in the machine's own network, as it may download nginx."""
    needs("" if shutil.which("tinyproxy") else "tinyproxy is not installed")
    return conda.installed(("nginx==1.30.0",), "nginx").parent / "sbin/nginx"


def start_ingress(nginx, sandbox, address, certificate, backend):
    settings = sandbox.folder / "nginx.conf"
    settings.write_text(_NGINX.format(address=address, certificate=certificate, backend=backend))
    sandbox.processes.start("nginx", [nginx, "-p", sandbox.folder, "-e", "stderr", "-c", settings])
    sandbox.processes.wait_until(lambda: accepts(address), "nginx")


def start_proxy(sandbox, address):
    """Returns its URL, with the user and password."""
    settings = sandbox.folder / "tinyproxy.conf"
    settings.write_text(_TINYPROXY.format(address=address))
    sandbox.processes.start("tinyproxy", ["tinyproxy", "-d", "-c", settings])
    sandbox.processes.wait_until(lambda: accepts(address), "Tinyproxy")
    return f"http://site:hunter2@{address[0]}:{address[1]}"


def accepts(address):
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex(address) == 0
