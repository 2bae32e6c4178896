"""The one way to write a report: describe a `Page`, and `render` it.

with drawing(2) as canvas:
    canvas.axes[0].plot(x, y, **line(0, name))
    canvas.legend()
    figure = canvas.figure("Title", caption="How to read it.", alt="What it shows.")
table = Table("Title", frame, [Column("model", "Model"), Column("auc", "AUC", formats.decimal)], why="note")
render(Page("Title", simulated=False, summary=["Words."], sections=[Section("Results", [table, figure])]))
"""

from nephrisk.report.blocks import Block, Bullets, Callout, Code, Facts, Figure, Page, Paragraph, Section, Signature
from nephrisk.report.html import render
from nephrisk.report.table import Column, Table

__all__ = [
    "Block",
    "Bullets",
    "Callout",
    "Code",
    "Column",
    "Facts",
    "Figure",
    "Page",
    "Paragraph",
    "Section",
    "Signature",
    "Table",
    "render",
]
