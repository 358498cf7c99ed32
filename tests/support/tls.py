"""A certificate for the tests' own servers, since a client sends credentials only over TLS."""

import base64

from kubeferry.sandbox import credentials


class Tls:
    def __init__(self, folder):
        self.folder = folder
        credentials.write_certificate(folder / "tls.crt", credentials.write_key(folder / "tls.key"))

    def cluster(self, server):
        """A kubeconfig's entry for a LocalServer that was given `folder`."""
        authority = base64.b64encode((self.folder / "tls.crt").read_bytes()).decode()
        return {"server": f"https://{server.address}", "certificate-authority-data": authority}
