"""A control for each switch, made from the switch's own declaration."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any

import ipywidgets

from dagkit.errors import Error
from dagkit.options import SWITCHES
from dagkit.switches import Switch

OWN_FUNCTION = "yours"  # the choice that stands for a function that the learner passed in
PRESET = "cf_cse"  # the switch that gives each "set" switch its members, until the learner picks others
SLIDER_END = 80
PASS_SWITCHES = ("select_check", "annotator")  # those that are offered for IR passes alone
OnFlip = Callable[[str, str], None]  # is told the setting that changed, spelled as it was and as it is


class Switchboard:
    """The controls of some switches, which start as compile's `keywords` set them."""

    def __init__(self, names: Sequence[str], keywords: Mapping[str, Any], on_flip: OnFlip) -> None:
        names = [names] if isinstance(names, str) else names
        for name in names:
            if name not in SWITCHES:
                raise Error(f"unknown switch '{name}'; the switches are {', '.join(SWITCHES)}")
        self._keywords, self._on_flip, self._following = keywords, on_flip, False
        self.controls: dict[str, Any] = {}
        for name in names:
            setting = keywords.get(name, SWITCHES[name].default)
            self.controls[name] = make_control(
                SWITCHES[name], self._preset(name) if setting is None else setting
            )
            self.controls[name].observe(self._changed, "value")
        self.rows = lay_out([SWITCHES[name] for name in self.controls], self.controls)

    @staticmethod
    def for_target(result: Any, keywords: Mapping[str, Any], on_flip: OnFlip) -> "Switchboard":
        """The switches that matter for a result's target, and any that the keywords set."""
        telling = result.target.switches if hasattr(result, "asm") else PASS_SWITCHES if result else ()
        return Switchboard(
            [name for name in SWITCHES if name in telling or name in keywords], keywords, on_flip
        )

    def settings(self) -> tuple[tuple[str, Any], ...]:
        """Compile's keywords for the controls that have been moved from where the given keywords put them."""
        values = ((name, self._setting(name)) for name in self.controls)
        return tuple((name, value) for name, value in values if value != self._given(name))

    def put(self, values: Mapping[str, Any]) -> None:
        """Move some controls, without that counting as a flip."""
        self._following = True
        for name, value in values.items():
            self.controls[name].value = value
        self._following = False

    def __str__(self) -> str:
        return " ".join(f"{name}={spell(control.value)}" for name, control in self.controls.items())

    def _given(self, name: str) -> Any:
        return self._keywords.get(name, SWITCHES[name].default)

    def _setting(self, name: str) -> Any:
        value = self.controls[name].value
        return self._keywords[name] if value == OWN_FUNCTION else value

    def _preset(self, name: str) -> tuple[str, ...]:
        setting = self._setting(PRESET) if PRESET in self.controls else self._given(PRESET)
        members = getattr(SWITCHES[PRESET].resolve(setting), name)
        return tuple(each for each in SWITCHES[name].choices if each in members)

    def _changed(self, change: Any) -> None:
        if self._following:
            return
        name = change.owner.description
        if name == PRESET:
            self.put({each: self._preset(each) for each in self.controls if SWITCHES[each].kind == "set"})
        self._on_flip(f"{name}={spell(change.old)}", f"{name}={spell(change.new)}")


def make_control(switch: Switch, setting: Any) -> Any:
    """A control whose value is a bool, a choice's name, an int or a tuple of names."""
    mechanism = switch.resolve(setting)
    common = {
        "description": switch.name,
        "tooltip": switch.help,
        "style": {"description_width": "initial"},
        "layout": {"width": "250px", "flex": "none"},
    }
    if switch.kind == "number":
        return ipywidgets.IntText(mechanism, **common | {"layout": {"width": "150px", "flex": "none"}})
    if switch.kind == "set":
        value = tuple(name for name in switch.choices if name in mechanism)
        return ipywidgets.SelectMultiple(options=list(switch.choices), value=value, **common)
    if callable(setting):
        return ipywidgets.Dropdown(options=[OWN_FUNCTION, *switch.choices], **common)
    if switch.is_boolean:
        return ipywidgets.Checkbox(setting in (True, "on"), indent=False, **common)
    return ipywidgets.Dropdown(options=list(switch.choices), value=str(setting), **common)


def spell(value: Any) -> str:
    """A control's value as the command line spells it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(value) or "(none)" if isinstance(value, tuple) else str(value)


def lay_out(switches: Sequence[Switch], controls: Mapping[str, Any]) -> list[Any]:
    """A row for each switch, with its help beside it. Sets of the same names share one grid."""
    rows = [_row(switch, controls[switch.name]) for switch in switches if switch.kind != "set"]
    sets = [switch for switch in switches if switch.kind == "set"]
    return [*rows, _grid(sets, controls)] if sets else rows


def _row(switch: Switch, control: Any) -> Any:
    slider = [_slider(control)] if switch.kind == "number" else []
    return ipywidgets.HBox([control, *slider, _help(switch.help)], layout={"align_items": "center"})


def _slider(number: Any) -> Any:
    """A slider beside a number's field, which also takes what lies beyond the slider's ends."""
    layout = {"width": "220px", "flex": "none"}
    slider = ipywidgets.IntSlider(max=SLIDER_END, readout=False, tooltip=number.description, layout=layout)
    ipywidgets.link((number, "value"), (slider, "value"), (lambda n: max(0, min(n, SLIDER_END)), int))
    slider.continuous_update = False
    return slider


def _grid(switches: Sequence[Switch], controls: Mapping[str, Any]) -> Any:
    names = list(switches[0].choices)
    cells = [ipywidgets.HTML(), *(ipywidgets.HTML(f"<code>{escape(name)}</code>") for name in names)]
    cells.append(ipywidgets.HTML())
    for switch in switches:
        boxes = [_member_box(controls[switch.name], name) for name in names]
        cells += [ipywidgets.Label(switch.name), *boxes, _help(switch.help)]
    columns = f"90px repeat({len(names)}, max-content) 1fr"
    layout = {"grid_template_columns": columns, "grid_gap": "0 10px", "align_items": "center"}
    return ipywidgets.GridBox(cells, layout=layout).add_class("dk-grid")


def _member_box(control: Any, name: str) -> Any:
    """A checkbox that says whether a name is in a set, and puts it in or takes it out."""
    tooltip = f"{control.description}: {name}"
    box = ipywidgets.Checkbox(name in control.value, indent=False, tooltip=tooltip, layout={"width": "auto"})

    def tick(change: Any) -> None:
        members = {*control.value, name} if change.new else set(control.value) - {name}
        control.value = tuple(each for each in control.options if each in members)

    def follow(change: Any) -> None:
        box.value = name in change.new

    box.observe(tick, "value")
    control.observe(follow, "value")
    return box


def _help(text: str) -> Any:
    return ipywidgets.HTML(f'<div class="dk-help">{escape(text)}</div>')
