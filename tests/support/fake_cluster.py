"""An API server in memory, which takes the place of a real client's transport.

It holds objects, honours preconditions, keeps managedFields and records each request. It treats
every list as atomic and fills in no defaults: what depends on those is tested on real servers.
"""

import json
import re
from collections import namedtuple
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from itertools import count

from kubeferry.kinds.patches import merge_patch
from kubeferry.kube.clock import ServerClock
from tests.support import objects

#: By kind: its apiVersion, and whether it is namespaced.
KINDS = {
    "ConfigMap": ("v1", True),
    "Event": ("v1", True),
    "Namespace": ("v1", False),
    "PersistentVolumeClaim": ("v1", True),
    "PersistentVolume": ("v1", False),
    "Pod": ("v1", True),
    "Secret": ("v1", True),
    "Service": ("v1", True),
    "HorizontalPodAutoscaler": ("autoscaling/v2", True),
    "Deployment": ("apps/v1", True),
    "StatefulSet": ("apps/v1", True),
    "Job": ("batch/v1", True),
    "CustomResourceDefinition": ("apiextensions.k8s.io/v1", False),
    "APIService": ("apiregistration.k8s.io/v1", False),
    "Widget": ("example.com/v1", True),
    "Propagation": (objects.API, True),
    **dict.fromkeys(
        ("ClusterPropagation", "RemoteCluster", "Replication", "Reflection", "Tenant"),
        (objects.API, False),
    ),
}

Request = namedtuple("Request", "verb resource name body")
Response = namedtuple("Response", "status data")

_PATH = re.compile(
    r"/(?:api|apis(?=/)(?:/(?P<group>[^/]+)))/(?P<version>[^/]+)"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/))?(?:/(?P<resource>[^/]+))?(?:/(?P<name>[^/]+))?"
)
_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_SET_BY_SERVER = ("uid", "creationTimestamp", "resourceVersion", "deletionTimestamp")
_ticks = count(2)


class StatusError(Exception):
    """A reply other than success."""

    def __init__(self, code, message="refused", **details):
        self.status = {"kind": "Status", "code": code, "message": message, "details": details}


def invalid(field, message="Invalid value"):
    return StatusError(422, f"{field}: {message}", causes=[{"field": field, "message": message}])


def resource_of(kind):
    return re.sub("ys$", "ies", f"{kind.lower()}s")


class FakeCluster:
    def __init__(self, name):
        self.clock = ServerClock()
        self.name = name
        self.kinds = dict(KINDS)
        #: All but discovery. The verb of a dry run ends in a question mark: `apply?`.
        self.requests = []
        #: Changes each object that kubeferry writes, as a mutating webhook does.
        self.admit = lambda obj: obj
        self._objects = {}
        self._script = []
        self.id = self.add(objects.namespace("kube-system"))["metadata"]["uid"]
        # An API without a CRD is known to be built in by its APIService.
        self.add(
            objects.manifest(KINDS["APIService"][0], "APIService", "", "v1.apiextensions.k8s.io")
        )

    # What people and controllers do. None of it is recorded as a request.

    def get(self, obj):
        return deepcopy(self._objects.get(_place(obj)))

    def add(self, obj, manager="kubectl"):
        return self._store(None, _updated(None, obj, manager))

    def edit(self, obj, patch, manager="kubectl"):
        live = self.get(obj)
        return self._store(live, _updated(live, merge_patch(live, patch), manager))

    def remove(self, obj):
        del self._objects[_place(obj)]

    def rebuild(self, cluster_id):
        """Becomes a cluster with this ID, and with nothing in its namespaces."""
        for each in [it for it in self._objects.values() if "namespace" in it["metadata"]]:
            self.remove(each)
        self.id = cluster_id
        self._objects[_place(objects.namespace("kube-system"))]["metadata"]["uid"] = cluster_id

    def start_deleting(self, obj, **metadata):
        metadata |= {"deletionTimestamp": "2020-06-01T00:00:00Z"}
        self._objects[_place(obj)]["metadata"] |= metadata | {"resourceVersion": str(next(_ticks))}

    # The script.

    def before(self, verb, action, resource=None, times=1):
        """Calls `action` just before such a request is answered. Discovery's verb is `discover`."""
        self._script += [(verb, resource, action)] * times

    def fail(self, verb, error, resource=None, times=1):
        def refuse():
            raise error

        self.before(verb, refuse, resource, times)

    # The transport's interface.

    def mask(self, text):
        return text

    def send(self, method, path, _timeout, query=None, headers=None, body=None):
        try:
            reply = self._answer(method, path, query or {}, headers or {}, deepcopy(body))
        except StatusError as error:
            return Response(error.status["code"], json.dumps(error.status).encode())
        return Response(200, json.dumps(reply).encode())

    def _answer(self, method, path, query, headers, body):
        if path == "/api":
            return {"versions": ["v1"]}
        if path == "/apis":
            return self._groups()
        if path.endswith("/selfsubjectreviews"):
            return body | {"status": {"userInfo": {"username": "admin"}}}
        group, version, namespace, resource, name = _PATH.fullmatch(path).groups("")
        api_version = f"{group}/{version}".lstrip("/")
        if not resource:
            self._play("discover", api_version)
            return {"resources": self._resources(api_version)}

        verb = "list" if method == "GET" and not name else _VERBS[method]
        verb = "apply" if "apply-patch" in headers.get("Content-Type", "") else verb
        name = body["metadata"]["name"] if verb == "create" else name
        dry_run = bool(query.get("dryRun"))
        self.requests.append(Request(f"{verb}?" if dry_run else verb, resource, name, body))
        self._play(self.requests[-1].verb, resource)

        if resource not in (each["name"] for each in self._resources(api_version)):
            raise StatusError(404)
        if verb == "list":
            kind = next(it["kind"] for it in self._resources(api_version) if it["name"] == resource)
            head = {"apiVersion": api_version, "kind": f"{kind}List", "metadata": {}}
            return head | {"items": self._list(resource, namespace, query)}
        live = deepcopy(self._objects.get((resource, namespace, name)))
        if live is None and verb not in ("create", "apply"):
            raise StatusError(404, name=name, kind=resource)
        if verb == "get":
            return live
        if verb == "delete":
            return self._delete(live, body)
        if verb == "create" and namespace:
            body = body | {"metadata": {"namespace": namespace} | body["metadata"]}
        return self._write(verb, live, body, query["fieldManager"], dry_run)

    def _play(self, verb, resource):
        for step in self._script:
            if step[0] == verb and step[1] in (None, resource):
                self._script.remove(step)
                step[2]()
                return

    def _groups(self):
        versions = sorted({version for version, _ in self.kinds.values()} - {"v1"})
        groups = [{"name": v.split("/")[0], "versions": [{"groupVersion": v}]} for v in versions]
        return {"groups": groups}

    def _resources(self, api_version):
        verbs = ["list", "watch", "delete"]
        return [
            {"name": resource_of(kind), "kind": kind, "namespaced": namespaced, "verbs": verbs}
            for kind, (version, namespaced) in self.kinds.items()
            if version == api_version
        ]

    def _list(self, resource, namespace, query):
        query = {"labelSelector": "", "fieldSelector": ""} | query
        labels = dict(each.split("=") for each in query["labelSelector"].split(",") if each)
        return [
            obj
            for place, obj in sorted(self._objects.items())
            if place[0] == resource and namespace in ("", place[1])
            if labels.items() <= obj["metadata"].get("labels", {}).items()
            if query["fieldSelector"] in ("", f"metadata.name={place[2]}")
        ]

    def _delete(self, live, options):
        _check_preconditions(live, options["preconditions"])
        if live["metadata"].get("finalizers"):
            self.start_deleting(live)
        else:
            self.remove(live)
        return {}

    def _write(self, verb, live, body, manager, dry_run):
        if live and verb == "create":
            raise StatusError(409, "it already exists")
        if live:
            _check_preconditions(live, body["metadata"])
        elif "uid" in body["metadata"]:
            raise StatusError(409, "the object with that UID is gone")
        else:
            self._check_namespace(body["metadata"].get("namespace"))
        if verb == "apply":
            obj = _applied(live, body, manager)
        else:
            obj = _updated(live, merge_patch(live, body) if verb == "patch" else body, manager)
        obj = self.admit(obj)
        if live and live.get("immutable") and obj.get("data") != live.get("data"):
            raise invalid("data", "Forbidden: field is immutable when `immutable` is set")
        return self._store(live, obj, dry_run)

    def _check_namespace(self, name):
        namespace = self._objects.get(("namespaces", "", name))
        if name and not namespace:
            raise StatusError(404, name=name, kind="namespaces")
        if name and "deletionTimestamp" in namespace["metadata"]:
            raise StatusError(403, causes=[{"reason": "NamespaceTerminating"}])

    def _store(self, live, obj, dry_run=False):
        tick = next(_ticks)
        made_at = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=tick)
        before = live or {"metadata": {"uid": f"uid-{tick}"}}
        metadata = {"creationTimestamp": f"{made_at:%Y-%m-%dT%H:%M:%SZ}"} | obj["metadata"]
        metadata |= {
            name: value for name, value in before["metadata"].items() if name in _SET_BY_SERVER
        }
        obj = obj | {"metadata": metadata}
        if "spec" in obj:
            generation = before["metadata"].get("generation", 0)
            metadata["generation"] = generation + (obj["spec"] != before.get("spec"))
        if not dry_run and obj != live:
            metadata["resourceVersion"] = str(tick)
            self._objects[_place(obj)] = deepcopy(obj)
        return obj


def _place(obj):
    return resource_of(obj["kind"]), obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _check_preconditions(live, given):
    for name in given.keys() & {"uid", "resourceVersion"}:
        if given[name] != live["metadata"][name]:
            raise StatusError(409, f"the {name} is another")


def _applied(live, body, manager):
    """The applier takes each field that it sends, and its other fields go unless shared."""
    owners, sent, before = _owners(live), _fields(body), _fields(live)
    dropped = owners.pop((manager, "Apply"), set()) - sent.keys()
    changed = {path for path, value in sent.items() if before.get(path) != value}
    owners = {owner: paths - changed for owner, paths in owners.items()}
    obj = merge_patch(live, body)
    for path in dropped.difference(*owners.values()):
        obj = merge_patch(obj, _tree({path: None}))
    return _with_owners(obj, {(manager, "Apply"): set(sent), **owners})


def _updated(live, obj, manager):
    """The updater takes each field that it changes. It may send managedFields of its own."""
    before, after = _fields(live), _fields(obj)
    changed = {path for path, value in after.items() if before.get(path) != value}
    owners = _owners(obj) or _owners(live)
    owners = {owner: (paths & after.keys()) - changed for owner, paths in owners.items()}
    owners[manager, "Update"] = owners.get((manager, "Update"), set()) | changed
    return _with_owners(obj, owners)


def _fields(obj):
    """By path, each value that a manager can own."""
    content = {
        name: value for name, value in (obj or {}).items() if name not in ("apiVersion", "kind")
    }
    metadata = content.get("metadata", {})
    content["metadata"] = {
        name: metadata.get(name, {}) for name in ("labels", "annotations", "finalizers")
    }
    return {path: value for path, value in _leaves(content) if value != {}}


def _owners(obj):
    entries = obj["metadata"].get("managedFields", ()) if obj else ()
    return {
        (entry["manager"], entry["operation"]): {
            tuple(step.removeprefix("f:") for step in path)
            for path, _ in _leaves(entry["fieldsV1"])
        }
        for entry in entries
    }


def _with_owners(obj, owners):
    entries = [
        {
            "manager": manager,
            "operation": operation,
            "fieldsV1": _tree({tuple(f"f:{step}" for step in path): {} for path in paths}),
        }
        for (manager, operation), paths in owners.items()
        if paths
    ]
    return obj | {"metadata": obj["metadata"] | {"managedFields": entries}}


def _leaves(tree, path=()):
    for name, value in tree.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value


def _tree(leaves):
    tree = {}
    for (*parents, name), value in leaves.items():
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value
    return tree
