"""Switches that are sets of the same names, as one grid of checkboxes."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import ipywidgets

from dagkit.switches import Switch
from dagkit.view.widget import help_text


def grid(switches: Sequence[Switch], controls: Mapping[str, Any]) -> Any:
    names = list(switches[0].choices)
    cells = [ipywidgets.HTML(), *(ipywidgets.HTML(f"<code>{escape(name)}</code>") for name in names)]
    cells.append(ipywidgets.HTML())
    for switch in switches:
        boxes = [_member_box(controls[switch.name], name) for name in names]
        cells += [ipywidgets.Label(switch.name), *boxes, help_text(switch.help)]
    columns = f"90px repeat({len(names)}, max-content) 1fr"
    layout = {"grid_template_columns": columns, "grid_gap": "0 10px", "align_items": "center"}
    return ipywidgets.GridBox(cells, layout=layout).add_class("dk-grid")


def _member_box(control: Any, name: str) -> Any:
    """A checkbox that says whether a name is in a set, and puts it in or takes it out."""
    tooltip = f"{control.description}: {name}"
    box = ipywidgets.Checkbox(name in control.value, indent=False, tooltip=tooltip, layout={"width": "auto"})

    def tick(change: Any) -> None:
        if change.new != (name in control.value):
            control.value = tuple(each for each in control.options if each in {*control.value} ^ {name})

    def follow(change: Any) -> None:
        box.value = name in change.new

    box.observe(tick, "value")
    control.observe(follow, "value")
    return box
