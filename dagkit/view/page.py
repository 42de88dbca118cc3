"""The viewer as one HTML file, which needs neither a kernel nor a network."""

import json
from html import escape
from typing import Any

from dagkit.errors import Error, Source
from dagkit.llvm.dump import read_dump
from dagkit.llvm.runner import Flags, run_llvm
from dagkit.view.panel import Data, panel
from dagkit.view.recording import Recording
from dagkit.view.stage import Stage, script, style

MAX_STEPS = 500  # for each side
MIN_STEPS = 12
WORK = 150_000  # the most steps times nodes per step, which bounds the time that a page takes

PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
<body class="dk-page">
<script type="application/json" id="data">{data}</script>
<script type="module">
{script}
showPage(document.body, JSON.parse(document.getElementById("data").textContent));
</script>
</body>
</html>
"""


def compilation_page(compilation: Any, llvm: bool = False) -> str:
    """A compilation's steps and, with `llvm`, real LLVM's for the same IR beside them."""
    if not compilation.steps:
        raise Error(f"{compilation.source.name} defines no function, so there is nothing to show")
    sides = [Recording.of_result(compilation)]
    if llvm:
        sides.append(Recording.of_llvm(run_llvm(compilation.source.text, Flags.of(compilation.target))))
    return _page(compilation.source.name, compilation.source.text, sides)


def llvm_page(source: Source, flags: Flags) -> str:
    """Real LLVM's steps alone, for any IR that it takes."""
    run = run_llvm(source.text, flags)
    if not run.steps:
        raise Error(run.message)
    return _page(source.name, source.text, [Recording.of_llvm(run)])


def dump_page(source: Source) -> str:
    """The steps in a dump that some LLVM printed."""
    steps = read_dump(source.text)
    if not steps:
        raise Error(f"{source.name} has no DAG in it; `llc -debug-only=isel,isel-dump` prints them")
    return _page(source.name, "", [Recording("LLVM", steps)])


def _page(title: str, ir: str, sides: list[Recording]) -> str:
    data = _page_data(Stage(ir, sides, [side.title for side in sides]))
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return PAGE.format(title=escape(f"{title} - dagkit"), style=style(), data=text, script=script())


def _page_data(stage: Stage) -> Data:
    """Every frame that the page can show. A frame names its panels, since frames share them."""
    kept = [_steps_to_keep(side) for side in stage.sides]
    frames, panels = {}, {}
    for lead, indices in enumerate(kept):
        for index in indices:
            names = []
            for side, at in enumerate(stage.positions(stage.sides[lead].place_of(index), lead, index)):
                names.append(f"{side} {at}")
                if names[-1] not in panels:
                    panels[names[-1]] = at and panel(stage.sides[side], *at)
            frames[f"{lead} {index}"] = names
    first = stage.sides[0]
    opening = first.find(first.opening())[0] if first.steps else 0
    start = opening if opening in kept[0] else next(iter(kept[0]), 0)
    data = {"overview": stage.overview(kept), "verdicts": stage.verdicts(), "start": start}
    return data | {"frames": frames, "panels": panels}


def _steps_to_keep(side: Recording) -> list[int]:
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
