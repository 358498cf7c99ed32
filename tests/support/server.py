"""The server for tests: in this process with a scripted caller, or as a real `serve`."""

import itertools
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import httpx
import yaml
from fastapi.testclient import TestClient

from kubeferry.core.ports import free_port, listens
from kubeferry.server.app import create_app
from kubeferry.server.callers import Caller
from kubeferry.server.errors import NotLoggedIn
from tests.support import objects
from tests.support.installation import KUBEFERRY, RBAC
from tests.support.waiting import PATIENCE, eventually

FROM_THE_PAGE = {"Kubeferry-Request": "1"}

_numbers = itertools.count()


class ScriptedCaller(Caller):
    """Has the rights for which `grants` is true. `asked` records each (right, fresh)."""

    def __init__(self, grants=lambda right: True, name="alice"):
        self.name, self.grants, self.asked = name, grants, []

    @classmethod
    def within(cls, namespace, *verbs, name="alice"):
        return cls(lambda right: right.namespace == namespace and right.verb in verbs, name)

    def allowed(self, rights, fresh=False):
        self.asked += [(right, fresh) for right in rights]
        return frozenset(filter(self.grants, rights))


def api_client(backend, caller):
    """A client whose paths are relative to /api/v1. A `caller` of None is logged out."""

    def authenticate(request):
        if caller is None:
            raise NotLoggedIn("log in")
        return caller

    app = create_app(backend.settings.own_server_url, backend, authenticate)
    return TestClient(app, "http://127.0.0.1/api/v1", headers=FROM_THE_PAGE)


def browser(url, headers=FROM_THE_PAGE, **options):
    options |= {"headers": headers, "timeout": PATIENCE, "trust_env": False}
    return httpx.Client(base_url=f"{url}/api/v1", **options)


@contextmanager
def ui(installation, *flags):
    """Yields a browser that has opened the printed URL. Afterwards, `errors` is the stderr."""
    command = [*KUBEFERRY, "ui", "--no-open", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=installation.environment, **pipes) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, process.stderr.read()
            page = browser(url.partition("/auth/")[0])
            page.get(f"{url}x")
            assert page.get("/policies").status_code == 401
            page.get(url)
            yield page
        finally:
            process.terminate()
        page.errors = process.stderr.read()
    assert process.returncode == 0


class Served:
    """A `serve` of the installation, on a free port. It advertises itself on the hub."""

    def __init__(self, installation, name="serve", **settings):
        self.installation, self.hub, self.name = installation, installation.hub, name
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"server_address": f"127.0.0.1:{self.port}", **settings}
        installation.grant("reviews", ["authentication.k8s.io", "authorization.k8s.io"], ["create"])
        self.start()

    def start(self):
        self.installation.start(self.name, **self.settings)
        self.installation.sandbox.processes.wait_until(lambda: listens(self.port), self.name)

    def stop(self, **how):
        self.installation.stop(self.name, **how)

    def token_for(self, role, namespace):
        """The token of a new ServiceAccount that has the ClusterRole `kubeferry-ROLE`.

        The role is bound in `namespace`, or cluster-wide if that is empty. `admin` stands for
        cluster-admin, and None for no role.
        """
        home, name = namespace or "default", f"{role or 'nobody'}-{next(_numbers)}"
        account = self.hub.create(objects.manifest("v1", "ServiceAccount", home, name))
        token = self.hub.client.request_token(self.hub.key(account), 3600)["token"]
        if role:
            role = "cluster-admin" if role == "admin" else f"kubeferry-{role}"
            subject = {"kind": "ServiceAccount", "namespace": home, "name": name}
            self.bind(role, namespace, subject)
        return token

    def bind(self, role, namespace, subject):
        """Binds a ClusterRole, and waits until the hub's authorizer knows. Returns the binding."""
        kind = "RoleBinding" if namespace else "ClusterRoleBinding"
        content = {"subjects": [subject], "roleRef": {"kind": "ClusterRole", "name": role}}
        name = f"binding-{next(_numbers)}"
        binding = self.hub.create(objects.manifest(RBAC, kind, namespace, name, **content))
        spec = {"groups": [subject["name"]]} if subject["kind"] == "Group" else {}
        spec["user"] = subject["name"]
        if subject["kind"] == "ServiceAccount":
            spec["user"] = f"system:serviceaccount:{subject['namespace']}:{subject['name']}"
        spec["resourceAttributes"] = {"verb": "get", "namespace": namespace}
        spec["resourceAttributes"] |= {"group": "kubeferry.dev", "resource": "propagations"}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
        review |= {"metadata": {"name": ""}, "spec": spec}
        key = self.hub.key(review)
        eventually(lambda: self.hub.client.create(key, review)["status"]["allowed"])
        return binding

    def api(self, token=None):
        """A client whose paths are relative to /api/v1."""
        headers = {"Authorization": f"Bearer {token}"} if token else FROM_THE_PAGE
        return browser(self.url, headers)

    def flags_for(self, token, namespace="default"):
        """The flags with which a command runs as the token's user."""
        kubeconfig = replace(self.hub.client.kubeconfig, user={"token": token}, namespace=namespace)
        path = self.installation.sandbox.folder / f"user-{next(_numbers)}.kubeconfig"
        path.write_text(yaml.safe_dump(kubeconfig.document()))
        return f"--kubeconfig={path}", "--context="
