"""`dagkit lab`: copy the course to a folder of the learner's own, and open it there."""

import os
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from dagkit.course.machinery.editions import COURSE
from dagkit.course.machinery.upgrade import Upgrade, upgrade


def open_course(folder: Path, flags: Sequence[str]) -> None:
    from jupyterlab.labapp import LabApp

    print(*describe(upgrade(folder), folder), sep="\n", flush=True)
    first = min((COURSE / "notebooks").glob("01-*.ipynb")).name
    settings = [
        f"--ServerApp.root_dir={folder.resolve()}",
        f"--LabApp.default_url=/lab/tree/notebooks/{first}",
        f"--LabApp.app_settings_dir={Path(__file__).parent / 'settings'}",  # turns off the prompt for news
        "--allow-root",  # in a container, the only user is root
    ]
    # The lessons' commands must work in JupyterLab's terminal, though nobody has activated the environment.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if os.name != "nt" and not os.isatty(1) and not any("terminado_settings" in flag for flag in flags):
        # Away from a terminal, Jupyter would start a login shell, and /etc/profile may reset PATH.
        shell = {"shell_command": [os.environ.get("SHELL") or "sh"]}
        settings.append(f"--ServerApp.terminado_settings={shell!r}")
    LabApp.launch_instance([*settings, *flags])


def describe(done: Upgrade, folder: Path) -> Iterator[str]:
    yield f"The course is in {folder}. Files added: {len(done.added)}. Renewed: {len(done.renewed)}."
    if done.kept:
        yield "You have changed these files, so they stay as they are:"
    for path in done.kept:
        yield f"  {path.relative_to(folder)}"
        if path in done.new_editions:
            yield f"      its new edition is {done.new_editions[path].relative_to(folder)}"
