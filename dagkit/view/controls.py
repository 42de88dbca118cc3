"""A control for each switch, made from the switch's own declaration."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from html import escape
from typing import Any

import ipywidgets

from dagkit.errors import Error
from dagkit.llvm.dump import is_dump
from dagkit.llvm.runner import Flags
from dagkit.patches.catalog import SWITCHES
from dagkit.steps import PHASES
from dagkit.switches import Switch
from dagkit.targets import find_target
from dagkit.view.widget import help_text

OWN_FUNCTION = "yours"  # the choice that stands for a function that the learner passed in
PRESET = "cf_cse"  # the switch that gives each "set" switch its members, until the learner picks others
STOPS = (*range(9), 10, 12, 14, 16, 18, 20, 24, 32, 48, 64, 80)  # of a slider: small numbers matter most
PASS_SWITCHES = ("select_check", "annotator")  # those that are offered for IR passes alone
Settings = tuple[tuple[str, Any], ...]
OnFlip = Callable[[Settings, str, str], None]  # is told the settings until now, and the change in words


class Switchboard:
    """The controls of some switches, which start as compile's `keywords` set them."""

    def __init__(self, names: Sequence[str], keywords: Mapping[str, Any], on_flip: OnFlip) -> None:
        names = [names] if isinstance(names, str) else names
        for name in names:
            if name not in SWITCHES:
                raise _unknown(name)
        self._keywords, self._on_flip, self._following = keywords, on_flip, False
        self._in_force = self._given(PRESET)  # its box is unticked too while the grid differs from the patch
        self.controls: dict[str, Any] = {}
        for name in names:
            setting = keywords.get(name, SWITCHES[name].default)
            setting = self._preset(name) if setting is None else setting
            self.controls[name] = make_control(SWITCHES[name], setting)
            self.controls[name].observe(self._changed, "value")
        self.put({})
        switches = [SWITCHES[name] for name in self.controls]
        sets = [switch for switch in switches if switch.kind == "set"]
        rows = [_row(switch, self.controls[switch.name]) for switch in switches if switch not in sets]
        self.rows = [ipywidgets.Box(rows).add_class("dk-switches")] if rows else []
        self.rows += [grid(sets, self.controls)] if sets else []

    def settings(self) -> Settings:
        """Compile's keywords for the controls that have been moved from where the given keywords put them."""
        values = ((name, self._setting(name)) for name in self.controls)
        return tuple((name, value) for name, value in values if value != self._given(name))

    def put(self, values: Mapping[str, Any]) -> None:
        """Move some controls, without that counting as a flip."""
        self._following, self._in_force = True, values.get(PRESET, self._in_force)
        for name, value in values.items():
            self.controls[name].value = value
        if PRESET in self.controls:
            self.controls[PRESET].value = self._is_the_patch()
        self._following, self._settings = False, self.settings()

    def __str__(self) -> str:
        return " ".join(f"{name}={spell(self._value(name))}" for name in self.controls)

    def _given(self, name: str) -> Any:
        return self._keywords.get(name, SWITCHES[name].default)

    def _value(self, name: str) -> Any:
        return self._in_force if name == PRESET else self.controls[name].value

    def _setting(self, name: str) -> Any:
        value = self._value(name)
        return self._keywords[name] if value == OWN_FUNCTION else value

    def _preset(self, name: str) -> tuple[str, ...]:
        members = getattr(SWITCHES[PRESET].resolve(self._in_force), name)
        return tuple(choice for choice in SWITCHES[name].choices if choice in members)

    def _is_the_patch(self) -> bool:
        patch = SWITCHES[PRESET].resolve(True)._asdict()
        table = (self._value(name) if name in self.controls else self._preset(name) for name in patch)
        return list(map(frozenset, table)) == list(patch.values())

    def _changed(self, change: Any) -> None:
        if self._following:
            return
        name, earlier = change.owner.description, self._settings
        self._in_force = change.new if name == PRESET else self._in_force
        followers = [other for other in self.controls if name == PRESET and SWITCHES[other].kind == "set"]
        self.put({other: self._preset(other) for other in followers})
        self._on_flip(earlier, f"{name}={spell(change.old)}", f"{name}={spell(change.new)}")


def telling_switches(text: str, keywords: Mapping[str, Any]) -> list[str]:
    """The switches that matter for an input's target, even if it does not compile, and any that are set."""
    telling: Sequence[str] = PASS_SWITCHES if "passes" in keywords else ()
    if not telling and not is_dump(text):
        with suppress(Error):  # the compiler will say what is wrong with the target
            telling = find_target(keywords.get("target") or Flags().completed(text).target or "")[0].switches
    return [name for name in SWITCHES if name in telling or name in keywords]


def _unknown(name: str) -> Error:
    with suppress(Error):
        find_target(name)
        return Error(f"{name} is a target, not a switch: write target={name}")
    if name in PHASES:
        return Error(f"{name} is a phase, not a switch: write phase={name}")
    return Error(f"unknown switch '{name}'; the switches are {', '.join(SWITCHES)}")


def make_control(switch: Switch, setting: Any) -> Any:
    """A control whose value is a bool, a choice's name, an int or a tuple of names."""
    mechanism = switch.resolve(setting)
    common = {
        "description": switch.name,
        "tooltip": switch.help,
        "style": {"description_width": "initial"},
        "layout": {"width": "auto", "flex": "none"},
    }
    if switch.kind == "number":
        return ipywidgets.IntText(mechanism, **common | {"layout": {"width": "140px", "flex": "none"}})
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


def _row(switch: Switch, control: Any) -> Any:
    slider = [_slider(control)] if switch.kind == "number" else []
    return ipywidgets.HBox([control, *slider, help_text(switch.help)]).add_class(f"dk-{switch.kind}")


def _slider(number: Any) -> Any:
    """A slider beside a number's field. A number that is typed there gets a stop of its own."""
    slider = ipywidgets.SelectionSlider(options=STOPS, continuous_update=False, tooltip=number.description)

    def lead(change: Any) -> None:
        number.value = change.new

    def follow(_change: Any = None) -> None:
        slider.unobserve(lead, "value")  # new options move a slider to its start
        if number.value not in slider.options:
            slider.options = sorted({*STOPS, number.value})
        slider.value = number.value
        slider.observe(lead, "value")

    slider.observe(lead, "value")
    number.observe(follow, "value")
    follow()
    return slider


def grid(switches: Sequence[Switch], controls: Mapping[str, Any]) -> Any:
    """Switches that are sets of the same names, as one grid of checkboxes."""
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
            control.value = tuple(option for option in control.options if option in {*control.value} ^ {name})

    def follow(change: Any) -> None:
        box.value = name in change.new

    box.observe(tick, "value")
    control.observe(follow, "value")
    return box
