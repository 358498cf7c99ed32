"""Label selectors, and the scopes that say which objects a policy cares about."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from marshmallow import fields

from kubeferry.apis import marks
from kubeferry.apis.model import ListOf, Model, Nested, declare, one_of, required_if, text
from kubeferry.core.keys import DNS_LABEL, DNS_NAME, GVR, Key, Object

FEW_SCOPES = 8

LABEL_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?"


def _label_key() -> fields.String:
    return text(rf"({DNS_NAME}/)?{LABEL_WORD}", "a label key", longest=317)


def _label_value() -> fields.String:
    return text(f"({LABEL_WORD})?", "a label value", longest=63)


def namespace_name() -> fields.String:
    return text(DNS_LABEL, "a namespace name", longest=63)


@dataclass(frozen=True, kw_only=True)
class TypeName(Model):
    api_version: str = declare(
        text(f"({DNS_NAME}/)?{DNS_LABEL}", "a version such as v1 or apps/v1"), "Such as apps/v1."
    )
    kind: str = declare(text("[A-Za-z][-A-Za-z0-9]*", "a kind"), "Such as Deployment.")


@dataclass(frozen=True, kw_only=True)
class Requirement(Model):
    key: str = declare(_label_key(), "The label to test.")
    operator: str = declare(one_of("In", "NotIn", "Exists", "DoesNotExist"), "The test.")
    values: tuple[str, ...] = declare(ListOf(_label_value()), "For In and NotIn.", ())

    rules = (required_if("values", "operator", ("In", "NotIn")),)

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("Exists", "DoesNotExist"):
            return (self.key in labels) == (self.operator == "Exists")
        return (labels.get(self.key) in self.values) == (self.operator == "In")

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


@dataclass(frozen=True, kw_only=True)
class LabelSelector(Model):
    match_labels: Mapping[str, str] = declare(
        fields.Dict(keys=_label_key(), values=_label_value()), "Labels that must all match.", {}
    )
    match_expressions: tuple[Requirement, ...] = declare(
        ListOf(Nested(Requirement)), "Requirements that must all hold.", ()
    )

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def mismatch(self, labels: Mapping[str, str]) -> str:
        """Names each label that fails, as in `needs app=web (has app=api)`. Empty if none does."""
        wanted = self.match_labels.items()
        failed = [(key, f"{key}={value}") for key, value in wanted if labels.get(key) != value]
        failed += [
            (each.key, str(each)) for each in self.match_expressions if not each.matches(labels)
        ]
        return " and ".join(
            f"needs {need} (has {f'{key}={labels[key]}' if key in labels else f'no label {key}'})"
            for key, need in failed
        )

    def __str__(self) -> str:
        """Returns the selector in the syntax of kubectl's --selector."""
        labels = (f"{name}={value}" for name, value in self.match_labels.items())
        return ",".join([*labels, *map(str, self.match_expressions)])


@dataclass(frozen=True)
class Scope:
    """Some objects of one type on one cluster. An empty field does not narrow it."""

    cluster: str
    gvr: GVR
    namespace: str = ""
    name: str = ""
    selector: LabelSelector | None = None
    #: A field selector that shortens lists and watches. `covers` and `selects` ignore it.
    fields: str = ""
    #: For a named source: the policy is Ready even if the object is missing.
    is_optional: bool = False
    #: Only these namespaces are listed. Watches, `covers` and `selects` ignore it.
    namespace_selector: LabelSelector | None = None

    def covers(self, key: Key) -> bool:
        """Returns whether the key is in scope, ignoring the label selector."""
        return (
            (self.cluster, self.gvr.type) == (key.cluster, key.gvr.type)
            and self.namespace in ("", key.namespace)
            and self.name in ("", key.name)
        )

    def selects(self, key: Key, obj: Object) -> bool:
        """Returns whether the object is in scope, including by its labels."""
        return self.covers(key) and (not self.selector or self.selector.matches(marks.labels(obj)))


def covering_scope(scopes: Sequence[Scope]) -> Scope:
    """Returns one scope to list for several of the same cluster, type and namespace."""
    first = scopes[0]
    return Scope(first.cluster, first.gvr, first.namespace) if scopes[1:] else first


def grouped(scopes: Iterable[Scope]) -> Iterator[Sequence[Scope]]:
    """Groups scopes that are cheaper to list together than one by one."""
    neighbours = defaultdict(list)
    for scope in scopes:
        neighbours[scope.cluster, scope.gvr, scope.namespace].append(scope)
    for group in neighbours.values():
        yield from [group] if len(group) > FEW_SCOPES else ([each] for each in group)
