"""The ways to get the course: conda, Binder, a wheel, and `dagkit lab`."""

import ast
import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import nbformat
import pytest
import yaml
from judges import ROOT, run
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dagkit.course.machinery.lab import open_course
from dagkit.course.machinery.upgrade import upgrade
from dagkit.dependencies import MODULES

FIRST = "notebooks/01-from-ir-to-assembly.ipynb"
DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
REQUIREMENTS = {requirement.name: requirement for requirement in map(Requirement, DEPENDENCIES)}


def packages(path):
    *conda, pip = yaml.safe_load((ROOT / path).read_text())["dependencies"]
    return conda, pip["pip"]


def test_binder_has_the_same_environment_and_installs_the_package_afterwards():
    (conda, pip), (binder_conda, binder_pip) = packages("environment.yml"), packages("binder/environment.yml")
    assert (conda, pip) == (binder_conda, [*binder_pip, "--editable ."])
    assert "python=3.12" in conda  # Binder does not read `>=` here
    assert "--editable ." in (ROOT / "binder/postBuild").read_text()


def test_the_environment_has_what_the_package_needs():
    conda, pip = packages("binder/environment.yml")
    conda = [name.replace("-base", "").replace("_", "-") for name in conda]
    assert {*conda, *pip} - {"python=3.12", "pip"} == set(DEPENDENCIES)
    assert any(name.startswith("llvmlite") for name in pip)


def test_whatever_the_package_imports_is_declared_and_looked_for():
    code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "dagkit").rglob("*.py"))
    imports = re.findall(r"(?m)^ *(?:import (\w+)[\w. ]*(?:#.*)?$|from (\w+)[\w.]* import )", code)
    imported = {plain or named for plain, named in imports} - {"dagkit", *sys.stdlib_module_names}
    assert imported - {"llvmlite", "rattler"} <= set(MODULES)
    distributions = packages_distributions()
    assert {canonicalize_name(distributions[module][0]) for module in imported} <= set(REQUIREMENTS)


@pytest.mark.parametrize(
    ("system", "machine", "has_a_wheel"),
    [
        ("darwin", "x86_64", False),
        ("win32", "ARM64", False),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
    ],
)
def test_llvmlite_is_asked_for_only_where_it_has_a_wheel(system, machine, has_a_wheel):
    platform = {"sys_platform": system, "platform_machine": machine}
    assert REQUIREMENTS["llvmlite"].marker.evaluate(platform) == has_a_wheel


@pytest.mark.parametrize(
    "program",
    [
        "from dagkit.cli import main",
        "from IPython import InteractiveShell as S; S.instance().run_cell('import dagkit')",
    ],
)
def test_after_a_pull_a_missing_dependency_gets_one_line(program, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    command = [sys.executable, "-c", f"import sys; sys.modules['z3'] = None; {program}"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    (line,) = printed.strip().splitlines()
    assert "z3" in line and line.endswith(f"{sys.executable} -m pip install --editable {ROOT}")


def test_lab_copies_lessons_without_outputs_and_solutions_with_them(tmp_path):
    assert set(upgrade(tmp_path).added) == set(tmp_path.glob("[nf]*/**/*.*"))
    lesson, original = (nbformat.read(folder / FIRST, as_version=4) for folder in (tmp_path, ROOT))
    assert [cell.source for cell in lesson.cells] == [cell.source for cell in original.cells]
    assert not any(cell.get("outputs") for cell in lesson.cells)
    solution = FIRST.replace("/", "/solutions/")
    assert (tmp_path / solution).read_bytes() == (ROOT / solution).read_bytes()


def test_lab_opens_the_first_lesson_in_the_learners_folder(tmp_path):
    output = run(sys.executable, "-m", "dagkit", "lab", tmp_path / "my course", "--show-config-json")
    config = json.loads(output[output.index("{") :])
    assert config["ServerApp"]["root_dir"] == str(tmp_path / "my course")
    assert FIRST in json.dumps(config)
    overrides = json.loads(Path(config["LabApp"]["app_settings_dir"], "overrides.json").read_text())
    assert overrides["@jupyterlab/apputils-extension:notification"]["fetchNews"] == "false"


def test_the_lessons_commands_are_found_in_jupyters_terminal(tmp_path, monkeypatch):
    def open_a_terminal(flags):
        settings = next(flag for flag in flags if "terminado_settings" in flag).partition("=")[2]
        found.append(run(*ast.literal_eval(settings)["shell_command"], "-c", "command -v dagkit"))

    found = []
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.setattr("os.isatty", lambda _: False)
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", open_a_terminal)
    open_course(tmp_path, [])
    assert found == [f"{Path(sys.executable).with_name('dagkit')}\n"]


def test_lab_leaves_a_flags_value_to_jupyter(tmp_path):
    output = run(sys.executable, "-m", "dagkit", "lab", "--port", "8890", "--show-config-json", cwd=tmp_path)
    assert int(json.loads(output[output.index("{") :])["ServerApp"]["port"]) == 8890
    assert [path.name for path in tmp_path.iterdir()] == ["dagkit-course"]


def test_a_wheel_holds_the_course_and_compiles_away_from_the_checkout(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    program = f"""
import pathlib, dagkit
from dagkit.course.machinery.upgrade import upgrade
assert dagkit.__file__.startswith({str(tmp_path)!r})
upgrade(pathlib.Path("course"))
dagkit.compile(dagkit.example("undef-returns")).save("page.html")
from dagkit.course.a_target_of_your_own import FUNCTIONS, rv32
assert dagkit.compile(FUNCTIONS["gcd"], rv32.RV32).run("gcd", 84, 36) == 12
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "course" / FIRST).exists()
    assert (tmp_path / "course/figures/pipeline.png").exists()
    assert (tmp_path / "course/notebooks/rv32.py").exists()
    assert "StoreRetval" in (tmp_path / "page.html").read_text(encoding="utf-8")
