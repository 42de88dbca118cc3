"""The outside programs that judge our output, and the reference files that are not ours to ship.

Where one is missing a test skips and says which. In CI it fails instead.
"""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dagkit

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
MISCOMPILES = ROOT / "notebooks" / "miscompiles"
RV32_FLAGS = ("--target=riscv32-unknown-elf", "-march=rv32im", "-mabi=ilp32", "-ffreestanding")
LLVM_TOOLS = {"llc", "opt", "llvm-mc", "clang"}


def seeds(count):
    """The seeds of a random test. DAGKIT_SEEDS asks for another count, or for a range such as 500-900."""
    return range(*map(int, os.environ.get("DAGKIT_SEEDS", str(count)).split("-")))


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def judge(name):
    """The path of a judge. `.ci/run` installs them under `.judges`; LLVM's must be release 22."""
    folders = [ROOT / ".judges" / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    path = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if path is None:
        missing(name)
    if name in LLVM_TOOLS and "version 22." not in run(path, "--version"):
        missing(f"{name} 22")
    return path


def run(*command, stdin=None, cwd=None):
    """Run a command that must succeed, and return its output."""
    words = list(map(str, command))
    done = subprocess.run(words, input=stdin, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{command} failed:\n{done.stderr}"
    return done.stdout


def assemble(result):
    """The target's real assembler must accept a compilation's output."""
    target = result.target
    if target.name == "nvptx":
        run(judge("ptxas"), f"-arch={target.cpu}", "-c", "-O0", "-o", os.devnull, "-", stdin=result.asm)
    elif target.name == "amdgpu":
        run(
            judge("llvm-mc"),
            f"-triple={target.triple}",
            "-mcpu=gfx900",
            "-filetype=obj",
            "-o",
            os.devnull,
            stdin=result.asm,
        )
    else:
        run(judge("cc"), "-c", "-x", "assembler", "-o", os.devnull, "-", stdin=result.asm)


def checked_on_the_cpu(source, count, **settings):
    """A compilation for x86-64, which must behave as its IR does on this many inputs."""
    judge("cc")
    result = dagkit.compile(source, "x86", **settings)
    verdict = result.check(count=count)
    assert verdict and not verdict.notes, verdict
    return result


def load_library(asm, path):
    """x86-64 assembly, linked by cc and loaded into this process."""
    run(judge("cc"), "-shared", "-x", "assembler", "-o", path, "-", stdin=asm)
    return ctypes.CDLL(str(path))


def on_qemu(folder, c, *assemblies):
    """The words that a C function `test` gives to `put`, when linked with RV32IM assembly and run by QEMU."""
    start = """
        static void ecall(int number, long a, long b, long c) {
          register long a0 __asm__("a0") = a, a1 __asm__("a1") = b, a2 __asm__("a2") = c;
          register long a7 __asm__("a7") = number;
          __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
        }
        __attribute__((noinline)) static void put(unsigned long long word) {
          char text[17];
          for (int i = 15; i >= 0; i--, word >>= 4) text[i] = "0123456789abcdef"[word & 15];
          text[16] = ' ';
          ecall(64, 1, (long)text, 17);
        }
        static void test(void);
        void _start(void) { test(); ecall(93, 0, 0, 0); }
    """
    objects = [folder / f"{number}.o" for number in range(len(assemblies) + 1)]
    run(judge("clang"), *RV32_FLAGS, "-O1", "-c", "-xc", "-", "-o", objects[0], stdin=start + c)
    for asm, path in zip(assemblies, objects[1:]):
        run(judge("llvm-mc"), "-triple=riscv32", "-mattr=+m", "-filetype=obj", "-o", path, stdin=asm)
    run(judge("ld.lld"), *objects, "-o", folder / "program")
    return [int(word, 16) for word in run(judge("qemu-riscv32"), folder / "program").split()]


def shared(path):
    """A file in the reference folder beside the checkout."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        missing(f"../shared/{path}")
    return found
