"""A mutating admission webhook on loopback."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import manifest


@contextmanager
def mutating_webhook(sandbox, cluster, namespace, resource, patch, operations=("CREATE", "UPDATE")):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            review["response"] = {
                "uid": review.pop("request")["uid"],
                "allowed": True,
                "patchType": "JSONPatch",
                "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
            }
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sandbox.folder / "tls.crt", sandbox.folder / "tls.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations}
    hook = {
        "name": "mutate.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [everything | {"resources": [resource]}],
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.server_port}",
            "caBundle": cluster.client.kubeconfig.cluster["certificate-authority-data"],
        },
    }
    kind = "MutatingWebhookConfiguration"
    configuration = manifest(
        "admissionregistration.k8s.io/v1", kind, "", namespace, webhooks=[hook]
    )
    cluster.create(configuration)
    try:
        yield
    finally:
        cluster.delete(configuration)
        server.shutdown()
        server.server_close()
