"""Run the solved lessons in a Python without llvmlite: `python .ci/lessons_without_llvm.py [NAME...]`.

No cell may fail, and each exercise must pass or say that it was not checked.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from dagkit.course.machinery.editions import read_notebook
from dagkit.course.machinery.kernel import run_cells
from dagkit.course.machinery.syllabus import expected_in
from dagkit.course.machinery.upgrade import upgrade


def runs_to_its_end(lesson):
    solution = lesson.parent / "solutions" / lesson.name
    notebook = read_notebook((solution if solution.exists() else lesson).read_bytes())
    run = run_cells(notebook.code, lesson.parent, 900)
    verdicts = dict.fromkeys(expected_in(notebook), ("no verdict", "")) | run.verdicts
    statuses = [status for status, _ in verdicts.values()]
    faults = [*run.errors, *filter(None, [run.stopped])]
    for name, (status, message) in verdicts.items():
        if status not in ("passed", "not checked"):
            faults.append(f"{name}: {status}. {message}")
    summary = f"{lesson.stem}: {statuses.count('passed')} passed, {statuses.count('not checked')} not checked"
    print("\n    FAILED ".join([summary, *faults]), flush=True)
    return not faults


assert find_spec("llvmlite") is None, "this Python has llvmlite"
with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
    upgrade(Path(folder))
    lessons = sorted(Path(folder).glob("notebooks/*.ipynb"))
    chosen = [lesson for lesson in lessons if any(name in lesson.stem for name in sys.argv[1:] or [""])]
    outcomes = list(pool.map(runs_to_its_end, chosen))
sys.exit(not (outcomes and all(outcomes)))
