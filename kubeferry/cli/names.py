"""Objects, named as kubectl names them."""

from kubeferry.api.errors import BadInput


def kind_and_name(text: str, example: str) -> tuple[str, str]:
    kind, _, name = text.partition("/")
    if not kind or not name or "/" in name:
        raise BadInput(f"{text!r} does not name an object; write it as {example}")
    return kind, name
