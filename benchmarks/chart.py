"""Draws one line as an SVG chart. Both axes start at zero."""

from collections.abc import Mapping
from html import escape

_LEFT, _TOP, _WIDTH, _HEIGHT = 30, 40, 480, 170


def line_chart(title: str, x_label: str, points: Mapping[int, float]) -> str:
    bottom = _TOP + _HEIGHT
    places = {
        x: (_LEFT + x * _WIDTH // max(points), round(bottom - y * _HEIGHT / max(points.values())))
        for x, y in points.items()
    }
    line = " ".join(f"{left},{top}" for left, top in places.values())
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="270" y="16" font-weight="bold">{escape(title)}</text>',
        f'<text x="270" y="{bottom + 38}">{escape(x_label)}</text>',
        f'<text x="{_LEFT - 10}" y="{bottom + 4}">0</text>',
        f'<path d="M{_LEFT},{_TOP}V{bottom}h{_WIDTH}" fill="none" stroke="gray"/>',
        f'<polyline points="{line}" fill="none" stroke="steelblue" stroke-width="2"/>',
    ]
    for x, (left, top) in places.items():
        parts += [
            f'<circle cx="{left}" cy="{top}" r="4" fill="steelblue"/>',
            f'<text x="{left}" y="{top - 8}">{points[x]:.1f}</text>',
            f'<text x="{left}" y="{bottom + 18}">{x:,}</text>',
        ]
    head = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="540" height="260" '
        'font-family="sans-serif" font-size="13" text-anchor="middle">'
    )
    return "\n".join([head, *parts, "</svg>\n"])
