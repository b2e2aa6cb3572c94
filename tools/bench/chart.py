"""Draws how far each figure is from its target, as SVG."""

import math
from xml.etree import ElementTree

from tools.bench.report import Results, amount

WIDTH, LINE, TOP = 760, 22, 52
LABELS_END, TARGET_X, DOUBLING = 300, 470, 48
STEPS = range(-3, 6)
MET, MISSED, RULE = "#2a7f62", "#c2452d", "#d0d0d0"


def add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> None:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    ElementTree.SubElement(parent, tag, named).text = text


def as_svg(results: Results) -> str:
    bars = [(row.title, row.target.margin(result.value)) for row, result in results if row.target]
    height = TOP + LINE * len(bars) + 10
    svg = ElementTree.Element(
        "svg",
        {"font-family": "sans-serif", "font-size": "12"},
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {height}",
    )
    add(svg, "rect", width=WIDTH, height=height, fill="white")
    add(svg, "text", "times better than the target", x=TARGET_X, y=18, text_anchor="middle")
    for step in STEPS:
        x = TARGET_X + step * DOUBLING
        add(svg, "line", x1=x, x2=x, y1=TOP - 8, y2=height - 8, stroke=RULE if step else "black")
        add(svg, "text", f"{2.0**step:g}", x=x, y=TOP - 14, text_anchor="middle")
    for index, (title, margin) in enumerate(bars):
        y = TOP + index * LINE
        length = round(DOUBLING * min(max(math.log2(max(margin, 1e-9)), STEPS[0]), STEPS[-1]))
        left, colour = TARGET_X + min(length, 0), MET if margin >= 1 else MISSED
        add(svg, "text", title, x=LABELS_END, y=y + 12, text_anchor="end")
        add(svg, "rect", x=left, y=y, width=max(abs(length), 2), height=LINE - 6, fill=colour)
        add(svg, "text", amount(margin), x=TARGET_X + max(length, 0) + 6, y=y + 12)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
