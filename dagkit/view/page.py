"""The viewer as one HTML file, which needs neither a kernel nor a network."""

import json
from copy import copy
from html import escape
from typing import Any

from dagkit.errors import Error, Source
from dagkit.llvm.runner import Flags
from dagkit.view import SCRIPT, STYLE, static
from dagkit.view.comparison import Comparison
from dagkit.view.panel import panel
from dagkit.view.runs import CompilerRun, StepShown
from dagkit.view.text import Data

MAX_STEPS = 500  # for each side
MIN_STEPS = 12
WORK = 150_000  # the most steps times nodes per step, which bounds the time that a page takes


def compilation_page(compilation: Any, llvm: bool = False) -> str:
    """A compilation's steps and, with `llvm`, real LLVM's for the same IR beside them."""
    sides = [CompilerRun.of_result(compilation)]
    if not compilation.steps and not sides[0].notes:
        raise Error(f"{compilation.source.name} defines no function, so there is nothing to show")
    if llvm:
        sides.append(CompilerRun.of_llvm(compilation.source.text, Flags.of(compilation.target)))
    return page(compilation.source.name, Comparison(compilation.source.text, sides))


def llvm_page(source: Source, flags: Flags) -> str:
    """Real LLVM's steps alone, for any IR that it takes."""
    run = CompilerRun.of_llvm(source.text, flags)
    if not run.steps:
        raise Error(run.message)
    return page(source.name, Comparison(source.text, [run]))


def dump_page(source: Source) -> str:
    """The steps in a dump that some LLVM printed."""
    run = CompilerRun.of_dump(source)
    if not run.steps:
        advice = " ".join(run.notes) or "`llc -debug-only=isel,isel-dump` prints them"
        raise Error(f"{source.name} has no DAG in it; {advice}")
    return page(source.name, Comparison(source.text, [run]))


def page(title: str, view: Comparison) -> str:
    """The page opens where the comparison now stands."""
    text = json.dumps(_page_data(copy(view)), separators=(",", ":")).replace("<", "\\u003c")
    return static("page.html").format(title=escape(title), style=STYLE, data=text, script=SCRIPT)


def _page_data(view: Comparison) -> Data:
    """Every frame that the page can show. Frames share their panels, and panels their nodes."""
    kept = [_steps_to_keep(side, shown) for side, shown in zip(view.sides, view.shown())]
    panels: dict[str, Data | None] = {}
    nodes: dict[str, int] = {}

    def frame() -> Data:
        names = [f"{number} {shown and tuple(shown)}" for number, shown in enumerate(view.shown())]
        for name, side, shown in zip(names, view.sides, view.shown()):
            if name not in panels:
                data = panels[name] = panel(side, shown) if shown else None
                if data and "nodes" in data:
                    data["nodes"] = [nodes.setdefault(json.dumps(each), len(nodes)) for each in data["nodes"]]
        return {"lead": view.lead, "phase": view.bookmark.phase, "panels": names}

    frames = {"start": frame()}
    for lead, indices in enumerate(kept):
        for index in indices:
            view.go(lead, index)
            frames[f"{lead} {index}"] = frame()
    data = {"overview": view.overview(kept), "verdicts": view.verdicts()}
    return data | {"frames": frames, "panels": panels, "nodes": list(nodes)}


def _steps_to_keep(side: CompilerRun, start: StepShown | None) -> list[int]:
    """All steps or, of a long run, the start, the end of each phase, each rule's first step, then others."""
    ends: dict[object, int] = {}
    firsts: dict[object, int] = {}
    for index, step in enumerate(side.steps):
        ends[step.function, step.block, step.phase] = index
        firsts.setdefault((step.function, step.phase, step.rule), index)
    blocks = (indices for function in side.outline.values() for indices in function.values())
    size = max((sum(len(side.steps[index].added) + 1 for index in each) for each in blocks), default=1)
    limit = max(MIN_STEPS, min(MAX_STEPS, WORK // size))
    spread = range(0, len(side.steps), max(1, len(side.steps) // limit))
    wanted = [*(start or ())[:1], *ends.values(), *firsts.values(), *spread]
    return sorted(list(dict.fromkeys(wanted))[:limit])
