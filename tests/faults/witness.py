"""A watch on some objects of one type on one member. It avoids the proxy, and misses nothing."""

import threading
import time
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.selectors import Scope
from kubeferry.kube.discovery import version_path
from kubeferry.kube.request import HttpRequest
from kubeferry.kube.transport import Transport
from kubeferry.kube.watch import Watch
from tests.faults.history import GONE, Change

_SECONDS = 3600


class Witness:
    def __init__(self, member, kind, prefix, history, content=lambda _: {}):
        """Adds the changes of objects whose names begin with `prefix` to `history`."""
        self.member, self._kind, self._prefix = member, kind, prefix
        self._history, self._content = history, content
        #: Each object's last change, by name.
        self._latest = {}
        self._open()

    def close(self):
        self._watch.interrupt()
        self._thread.join()

    def start_again(self, version):
        """Follows a rebuild of the member, which had lost everything by this version."""
        self.close()
        for change in self.present().values():
            self._add(replace(change, type="LOST", version=version))
        self._open()

    def objects(self):
        """As the member lists them now."""
        return list(filter(self._is_watched, self.member.list(self._kind)))

    def present(self):
        """The last change of each object that is there, by name."""
        return {name: each for name, each in self._latest.copy().items() if each.type not in GONE}

    def missed(self):
        """A watch that has ended or lags would make any history look clean."""
        live = {each["metadata"]["name"]: _version(each) for each in self.objects()}
        seen = {name: change.version for name, change in self.present().items()}
        if self._end or live != seen:
            why = self._end or "it is still open"
            return [f"the watch of {self._prefix}* on {self.member.name} missed changes ({why})"]
        return []

    def _open(self):
        client, kind = self.member.client, self._kind
        gvr = client.discovery.by_kind(kind["apiVersion"], kind["kind"]).gvr
        version = client.current_version(Scope(self.member.name, gvr))
        for obj in self.objects():
            self._note("ADDED", obj)
        transport = Transport(client.kubeconfig, self.member.name, 1)
        query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": _SECONDS}
        path = f"{version_path(gvr.api_version)}/{gvr.resource}"
        stream = transport.stream(HttpRequest.build("GET", path, query), _SECONDS)
        self._watch, self._end = Watch(stream, gvr), None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        try:
            for events in self._watch.batches():
                for event in events:
                    if self._is_watched(event.obj):
                        self._note(event.type, event.obj)
            self._end = "the server ended it"
        except Exception as error:
            self._end = repr(error)

    def _is_watched(self, obj):
        return obj["metadata"].get("name", "").startswith(self._prefix)

    def _note(self, what, obj):
        # A finalizer only puts a deletion off, as each claim's does.
        what = "DELETED" if marks.is_terminating(obj) else what
        held, name = self._content(obj), obj["metadata"]["name"]
        edits = int(held.get("born", 0)), int(held.get("edit", 0))
        self._add(
            Change(self.member.name, name, what, _version(obj), *edits, time.monotonic(), obj)
        )

    def _add(self, change):
        self._history.changes.append(change)
        self._latest[change.name] = change


def _version(obj):
    return int(obj["metadata"]["resourceVersion"])
