"""The `images` override, which changes parts of a Pod template's images and leaves the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.modes.propagation.containers import containers, pod_spec_items
from kubeferry.modes.propagation.types.overrides import ImageRewrite

_DOCKER_HUB = "docker.io"
# Istio's injector replaces the image `auto` with its proxy's image, so it must not be rewritten.
_PLACEHOLDER = "auto"
_LABEL = r"[A-Za-z0-9]++(-++[A-Za-z0-9]++)*+"
_HOST = rf"({_LABEL}(\.{_LABEL})*+|\[[0-9A-Fa-f:]+\])(:[0-9]+)?"
_SEGMENT = r"[a-z0-9]++((__|[._]|-++)[a-z0-9]++)*+"
_PARTS = {
    "registry": (f"{_HOST}(/{_SEGMENT})*", "a host such as example.com:5000, and perhaps a path"),
    "repository": (f"{_SEGMENT}(/{_SEGMENT})*", "a lower-case name such as shop/web"),
    "tag": (r"([A-Za-z0-9_][-A-Za-z0-9_.]{0,127})?", "a tag such as v1.2"),
    "digest": (r"([a-z0-9]+([-+._][a-z0-9]+)*:[0-9a-f]{32,})?", "a digest such as sha256:HEX"),
}


@dataclass(frozen=True)
class Image:
    """An image reference, split as it was written. `registry` is empty in a short name."""

    registry: str
    repository: str
    tag: str
    digest: str

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, digest = text.partition("@")
        registry, _, rest = name.partition("/") if _starts_with_host(name) else ("", "", name)
        repository, _, tag = rest.partition(":")
        return cls(registry, repository, tag, digest)

    @property
    def name(self) -> str:
        return f"{self.registry}/{self.repository}" if self.registry else self.repository

    @property
    def in_full(self) -> Self:
        """The image as a runtime pulls it: `nginx` is `docker.io/library/nginx`."""
        if self.registry not in ("", _DOCKER_HUB, f"index.{_DOCKER_HUB}"):
            return self
        prefix = "" if "/" in self.repository else "library/"
        return replace(self, registry=_DOCKER_HUB, repository=prefix + self.repository)

    def matches(self, glob: str) -> bool:
        """An image on Docker Hub matches by its short name too, however it was written."""
        full = self.in_full
        names = {self.name, full.name}
        if full.registry == _DOCKER_HUB:
            short = full.repository.removeprefix("library/")
            names |= {short, full.repository, f"{_DOCKER_HUB}/{short}"}
        return not glob or any(fnmatchcase(name, glob) for name in names)

    def __str__(self) -> str:
        return self.name + (self.tag and f":{self.tag}") + (self.digest and f"@{self.digest}")


def apply(body: Object, rewrite: ImageRewrite) -> None:
    """Rewrites the matching images in place. The rewrite's variables are already expanded."""
    matching = list(_matching(body, rewrite))
    if matching:
        check(rewrite)
    for _, parent, field in matching:
        image = Image.parse(parent[field])
        if image.digest and rewrite.digest is None and rewrite.tag not in (None, "", image.tag):
            raise BadInput(
                'a tag has no effect on an image with a digest; also set digest, or digest: ""'
            )
        # Only Docker Hub implies `library/`, so another registry needs it spelled out.
        image = image.in_full if rewrite.registry else image
        parent[field] = str(replace(image, **_new_parts(rewrite)))


def touched(body: Object, rewrite: ImageRewrite) -> Iterator[str]:
    return (pointer for pointer, _, _ in _matching(body, rewrite))


def check(rewrite: ImageRewrite, skip_variables: bool = False) -> None:
    """Raises if the rewrite does nothing, can match nothing, or would make an invalid image."""
    parts = _new_parts(rewrite)
    if not parts:
        raise BadInput("set at least one of registry, repository, tag and digest")
    if "@" in rewrite.match or re.search(r"/[^/]*:[^/]*\Z|\A[^/:]+:[^/*]*\Z", rewrite.match):
        raise BadInput("match is compared with the image without its tag or digest")
    known = {part: value for part, value in parts.items() if not (skip_variables and "${" in value)}
    for part, value in known.items():
        pattern, expected = _PARTS[part]
        if not re.fullmatch(pattern, value):
            raise BadInput(f"{part} must be {expected}, not {value!r}")
    if "registry" in known and not _starts_with_host(f"{known['registry']}/"):
        raise BadInput("registry needs a dot or a port, or runtimes take it for a Docker Hub user")
    if "registry" not in parts and _starts_with_host(known.get("repository", "")):
        raise BadInput("repository starts with a host; put that in registry")


def _new_parts(rewrite: ImageRewrite) -> dict[str, str]:
    return {part: value for part in _PARTS if (value := getattr(rewrite, part)) is not None}


def _starts_with_host(name: str) -> bool:
    first, slash, _ = name.partition("/")
    return bool(slash) and (first == "localhost" or bool(re.search("[.:A-Z]", first)))


def _matching(body: Object, rewrite: ImageRewrite) -> Iterator[tuple[str, Object, str]]:
    """Yields the pointer to each matching image, and the mapping and field that hold it."""
    places = [(pointer, container, "image") for pointer, container in containers(body)]
    for pointer, volume in pod_spec_items(body, "volumes"):
        if isinstance(volume.get("image"), dict):
            places.append((f"{pointer}/image", volume["image"], "reference"))
    for pointer, parent, field in places:
        text = parent.get(field)
        if text == _PLACEHOLDER and rewrite.match.rpartition("/")[2] != _PLACEHOLDER:
            continue
        if isinstance(text, str) and text.strip() and Image.parse(text).matches(rewrite.match):
            yield f"{pointer}/{field}", parent, field
