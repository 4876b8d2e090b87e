"""Charts as SVG with no style and no script of their own. The page's stylesheet colours them."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

from tieout.reports import words

Point = tuple[str, float | Decimal, str]
"""A label, a value and a link."""
_MOST_DAYS, _MOST_BARS = 90, 15


def over_days(levels: Sequence[tuple[date, int]], link: Any, title: str) -> Markup:
    """A day with no run keeps the level of the one before."""
    known, points = dict(levels), list[Point]()
    first, level = levels[0][0], 0
    start = max(first, levels[-1][0] - timedelta(_MOST_DAYS - 1))
    level = next((count for day, count in reversed(levels) if day <= start), 0)
    for day in (start + timedelta(n) for n in range((levels[-1][0] - start).days + 1)):
        level = known.get(day, level)
        points.append((f"{day:%b} {day.day}", level, link(day)))
    every = max(len(points) // 6, 1)
    chart = _chart(
        pygal.Bar,
        190,
        points,
        x_labels_major=[each[0] for each in points[::-every]],
        show_minor_x_labels=False,
    )
    return _inline(chart, title)


def bars(points: Sequence[Point], title: str) -> Markup:
    shown = [(label, value, link) for label, value, link in points[:_MOST_BARS]]
    return _inline(_chart(pygal.HorizontalBar, 44 + 26 * len(shown), shown[::-1]), title)


def _chart(kind: Any, height: int, points: Sequence[Point], **more: Any) -> Any:
    chart = kind(
        width=640,
        height=height,
        margin=8,
        css=[],
        js=[],
        style=Style(label_font_size=11, major_label_font_size=11),
        show_legend=False,
        truncate_label=-1,
        max_scale=5,
        min_scale=2,
        order_min=0 if all(isinstance(each[1], int) for each in points) else None,
        value_formatter=lambda value: f"{value:,.2f}".removesuffix(".00"),
        disable_xml_declaration=True,
        **more,
    )
    chart.x_labels = [words.visible(each[0]) for each in points]
    chart.add(
        "",
        [
            {
                "value": float(value),
                "xlink": {"href": link, "target": "_self"},
                "label": words.visible(label),
            }
            for label, value, link in points
        ],
    )
    return chart


def _inline(chart: Any, title: str) -> Markup:
    svg = re.sub(
        r"(?s)<defs>.*?</defs>|<!--.*?-->|<title>Pygal</title>| style=\"[^\"<>]*\"(?=[^<>]*>)",
        "",
        chart.render(is_unicode=True),
    )
    # Each bar is a link, which a table or a list beside the chart also has for the keyboard.
    svg = svg.replace("<a ", '<a tabindex="-1" ')
    return Markup('<figure class="chart" role="img" aria-label="{}">{}</figure>').format(
        title, Markup(svg)
    )
