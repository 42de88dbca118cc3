"""Measure again what the lessons record of LLVM's releases: `python tools/measure_llvm.py [PART...]`.

It needs micromamba, and installs each release from conda-forge under .judges/releases.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import dagkit
from dagkit.course.when_analysis_gives_up import LENGTHS, MEASURED, fill

ROOT = Path(__file__).parent.parent
RETVAL_TEST = ROOT.parent / "shared/patches/store-retval.ll"  # the patch's own test is not ours to ship
Figures = Iterator[tuple[str, object, object]]  # what was measured, its value, and the recorded value


def run(release: int, tool: str, ir: str, *flags: str) -> subprocess.CompletedProcess[str]:
    prefix = ROOT / ".judges" / "releases" / str(release)
    if not (prefix / "bin" / tool).exists():
        package = f"llvm-tools={release}" if release >= 8 else f"llvmdev={release}"
        create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "--prefix", str(prefix), package], check=True)
    return subprocess.run([prefix / "bin" / tool, *flags], input=ir, text=True, capture_output=True)


def stores() -> Figures:
    """Lesson 5. LLVM 7 and 8 know only typed pointers, which LLVM 22 still reads."""
    for order, rows in MEASURED.items():
        step = 1 if order == "ascending" else -1
        sources = [re.sub(r"\bptr\b", "i8*", fill(range(length)[::step])) for length in LENGTHS]
        for releases, recorded in rows.items():
            for release in map(int, re.findall(r"\d+", releases)):
                outputs = [run(release, "llc", ir, "-mtriple=x86_64-linux-gnu").stdout for ir in sources]
                counts = [asm.count("(%rdi)\n") + asm.count("(%rdi) ") for asm in outputs]
                yield f"Stores, {order}, LLVM {release}", counts, recorded


def retval() -> Figures:
    """Lesson 4."""
    if not RETVAL_TEST.exists():
        print(f"Skipped: lesson 4's counts need {RETVAL_TEST}")
        return
    for release, recorded in {14: [73, 74, 76], 15: [5, 5, 5]}.items():
        ptx = run(release, "llc", RETVAL_TEST.read_text(), "-march=nvptx64").stdout
        counts = [function.count("st.param") for function in ptx.split(".func")[1:]]
        yield f"st.param in the patch's test, LLVM {release}", counts, recorded


def casts() -> Figures:
    """Lesson 6."""
    for release, recorded in {19: 1, 20: 2}.items():
        ptx = run(release, "llc", dagkit.example("casts-to-two-spaces"), "-O0").stdout
        yield f"cvta in casts-to-two-spaces, LLVM {release}", ptx.count("cvta"), recorded


def selects() -> Figures:
    """Lesson 7."""
    for release, recorded in {18: "crash", 19: "invalid select", 22: "invalid select"}.items():
        done = run(release, "opt", dagkit.example("select-loaded-private"), "-S", "-passes=instcombine")
        outcome = "crash" if done.returncode else "no fault"
        if "Invalid operands for select" in done.stderr:
            outcome = "invalid select"
        yield f"instcombine on select-loaded-private, LLVM {release}", outcome, recorded


def main(wanted: list[str]) -> int:
    differences = 0
    for part in (stores, retval, casts, selects):
        if not wanted or part.__name__ in wanted:
            for name, measured, recorded in part():
                note = "" if measured == recorded else f", but {recorded} is recorded"
                print(f"{name}: {measured}{note}", flush=True)
                differences += measured != recorded
    return differences


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
