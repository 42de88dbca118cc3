"""The viewer as one HTML file, which needs neither a kernel nor a network."""

import json
from html import escape
from typing import Any

from dagkit.errors import Error, Source
from dagkit.llvm.dump import read_dump
from dagkit.llvm.runner import Flags
from dagkit.view import SCRIPT, STYLE, static
from dagkit.view.comparison import Comparison
from dagkit.view.panel import panel
from dagkit.view.runs import CompilerRun
from dagkit.view.text import Data

MAX_STEPS = 500  # for each side
MIN_STEPS = 12
WORK = 150_000  # the most steps times nodes per step, which bounds the time that a page takes


def compilation_page(compilation: Any, llvm: bool = False) -> str:
    """A compilation's steps and, with `llvm`, real LLVM's for the same IR beside them."""
    if not compilation.steps:
        raise Error(f"{compilation.source.name} defines no function, so there is nothing to show")
    sides = [CompilerRun.of_result(compilation)]
    if llvm:
        sides.append(CompilerRun.of_llvm(compilation.source.text, Flags.of(compilation.target)))
    return _page(compilation.source.name, compilation.source.text, sides)


def llvm_page(source: Source, flags: Flags) -> str:
    """Real LLVM's steps alone, for any IR that it takes."""
    run = CompilerRun.of_llvm(source.text, flags)
    if not run.steps:
        raise Error(run.message)
    return _page(source.name, source.text, [run])


def dump_page(source: Source) -> str:
    """The steps in a dump that some LLVM printed."""
    steps = read_dump(source.text)
    if not steps:
        raise Error(f"{source.name} has no DAG in it; `llc -debug-only=isel,isel-dump` prints them")
    return _page(source.name, "", [CompilerRun("LLVM", steps)])


def _page(title: str, ir: str, sides: list[CompilerRun]) -> str:
    data = _page_data(Comparison(ir, sides))
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return static("page.html").format(title=escape(title), style=STYLE, data=text, script=SCRIPT)


def _page_data(view: Comparison) -> Data:
    """Every frame that the page can show. A frame names its panels, since frames share them."""
    kept = [_steps_to_keep(side) for side in view.sides]
    opening = view.sides[0].find(view.sides[0].opening())
    start = opening.step if opening and opening.step in kept[0] else next(iter(kept[0]), 0)
    frames, panels = {}, {}
    for lead, indices in enumerate(kept):
        for index in indices:
            view.go(lead, index)
            shown = {f"{side} {at and tuple(at)}": at for side, at in enumerate(view.shown())}
            frames[f"{lead} {index}"] = list(shown)
            for side, (name, at) in zip(view.sides, shown.items()):
                if name not in panels:
                    panels[name] = at and panel(side, at)
    data = {"overview": view.overview(kept), "verdicts": view.verdicts(), "start": start}
    return data | {"frames": frames, "panels": panels}


def _steps_to_keep(side: CompilerRun) -> list[int]:
    """All steps or, of a long run, the end of each phase, then each rule's first step, then others."""
    ends: dict[object, int] = {}
    firsts: dict[object, int] = {}
    for index, step in enumerate(side.steps):
        ends[step.function, step.block, step.phase] = index
        firsts.setdefault((step.function, step.phase, step.rule), index)
    blocks = (indices for function in side.outline.values() for indices in function.values())
    size = max((sum(len(side.steps[index].added) + 1 for index in each) for each in blocks), default=1)
    limit = max(MIN_STEPS, min(MAX_STEPS, WORK // size))
    spread = range(0, len(side.steps), max(1, len(side.steps) // limit))
    return sorted(list(dict.fromkeys([*ends.values(), *firsts.values(), *spread]))[:limit])
