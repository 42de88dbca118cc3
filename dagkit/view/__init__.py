"""Drawings, widgets and plots. Nothing here is imported until something is shown."""

from pathlib import Path


def static(*names: str) -> str:
    """Files of static/ as one text. Scripts are simply joined, so there is nothing to build."""
    return "\n".join((Path(__file__).with_name("static") / name).read_text("utf-8") for name in names)


PARTS = "dom rows kernel drafts graph closeup timeline panes source status audit selection viewer backends"
SCRIPT = static(*(f"{name}.js" for name in PARTS.split()))
STYLE = static("viewer.css")
