"""Blank values, which a chart renders for settings that are unset."""

from typing import Any

# `Cg==` is a newline in base64. Charts use it where an empty certificate would be refused.
_BLANKS: tuple[object, ...] = (None, "", "Cg==", [], {})


def is_blank(value: object) -> bool:
    return value in _BLANKS


def without_blanks(value: Any) -> Any:
    """Returns the value without its blank fields, at any depth."""
    if isinstance(value, dict):
        fields = ((name, without_blanks(inner)) for name, inner in value.items())
        return {name: inner for name, inner in fields if not is_blank(inner)}
    return [*map(without_blanks, value)] if isinstance(value, list) else value


def fills_in(filled: object, original: object) -> bool:
    """Whether `filled` differs from `original` only where `original` is blank."""
    if is_blank(original):
        return True
    if isinstance(filled, dict) and isinstance(original, dict):
        return filled.keys() <= original.keys() and all(
            fills_in(filled.get(name), inner) for name, inner in original.items()
        )
    if isinstance(filled, list) and isinstance(original, list):
        return len(filled) == len(original) and all(map(fills_in, filled, original))
    return filled == original
