"""Finds or fetches what C++ rules need: LLVM 22 with its headers and tools, and a C++ compiler."""

import os
import platform
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dagkit.errors import Error, Unavailable

VERSION = "22"
PACKAGES = [f"llvmdev={VERSION}", "gxx"]
NEEDED = "C++ rules need LLVM 22's headers and a C++ compiler. Run `dagkit toolchain` once to fetch them"


class NoToolchain(Unavailable):
    """There is no toolchain here, or there can be none."""


class Toolchain(NamedTuple):
    version: str
    programs: Path  # llc and llvm-tblgen
    headers: Path
    compile: tuple[str, ...]  # the compiler, and the flags that LLVM's headers ask for
    has_header_units: bool  # as GCC has from release 16

    def program(self, name: str) -> str:
        """One of LLVM's programs. Some installations keep those for tests, such as FileCheck, apart."""
        folders = f"{self.programs}:{self.programs.parent}/libexec/llvm"
        if not (path := shutil.which(name, path=folders)):
            raise NoToolchain(f"the LLVM in {self.programs} has no {name}")
        return path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "dagkit"


def find_toolchain() -> Toolchain:
    """A matching installation on PATH, or else the one that was fetched."""
    _require_platform()
    fetched = cache_folder() / "toolchain"
    folders = os.get_exec_path() + [f"{fetched}/bin"] * (fetched / "complete").exists()
    names = (f"llvm-config-{VERSION}", "llvm-config")
    configs = (shutil.which(name, path=folder) for folder in folders for name in names)
    why_not = ""
    for config in filter(None, configs):
        try:
            return _inspect(config)
        except (NoToolchain, OSError, subprocess.CalledProcessError) as fault:
            why_not = why_not or f". {config} will not do: {getattr(fault, 'cause', fault)}"
    raise NoToolchain(NEEDED + why_not)


def fetch_toolchain() -> Toolchain:
    """Download the toolchain, unless there is one. After an interruption, whole packages are used again."""
    _require_platform()
    prefix, downloads = cache_folder() / "toolchain", cache_folder() / "downloads"
    with locked(cache_folder()):
        try:
            return find_toolchain()
        except NoToolchain:
            shutil.rmtree(prefix, ignore_errors=True)
        try:
            _install(prefix, downloads)
        except Exception as failure:  # rattler's exceptions have no common base
            raise Error(f"could not fetch the toolchain: {failure}. Run the command again to go on") from None
        (prefix / "complete").touch()
        shutil.rmtree(downloads, ignore_errors=True)
    return find_toolchain()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a folder, and keep other dagkit processes out of it meanwhile."""
    import fcntl

    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(prefix: Path, downloads: Path) -> None:
    from asyncio import run

    from rattler import VirtualPackage, install, solve

    packages = run(solve(["conda-forge"], PACKAGES, virtual_packages=VirtualPackage.detect()))
    megabytes = sum(package.size or 0 for package in packages) // 10**6
    print(f"Fetching {len(packages)} packages from conda-forge into {prefix}:")
    print(f"{megabytes} MB to download, and about 2 GB on disk.", flush=True)
    run(install(packages, prefix, cache_dir=downloads, show_progress=True))


def _require_platform() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise NoToolchain(
            f"C++ rules need Linux on x86-64, and this is {platform.system()} on {platform.machine()}. They "
            "get into llc through its vtables, whose layout and protection depend on the platform. "
            "A container or WSL will do"
        )


@cache
def _inspect(config: str) -> Toolchain:
    def ask(option: str, program: str = config) -> str:
        return subprocess.run([program, option], capture_output=True, text=True, check=True).stdout.strip()

    if (version := ask("--version")).partition(".")[0] != VERSION:
        raise NoToolchain(f"it is LLVM {version}")
    programs, headers = Path(ask("--bindir")), Path(ask("--includedir"))
    if not (headers / "llvm/CodeGen/SDPatternMatch.h").exists() or ask("--shared-mode") != "shared":
        raise NoToolchain("it lacks the headers, or LLVM as a shared library")
    if not (compiler := shutil.which("c++", path=f"{programs}:{os.environ.get('PATH', '')}")):
        raise NoToolchain("there is no c++ to go with it")
    release = int(ask("-dumpversion", compiler).partition(".")[0] or 0)
    is_new_gcc = release >= 16 and "clang" not in ask("--version", compiler)
    toolchain = Toolchain(version, programs, headers, (compiler, *ask("--cxxflags").split()), is_new_gcc)
    toolchain.program("llc")
    return toolchain
