"""The ways to get the course: conda, Binder, a wheel, and `dagkit lab`."""

import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import nbformat
import yaml
from judges import ROOT, run

from dagkit.course.machinery.lab import copy_course

FIRST = "notebooks/01-from-ir-to-assembly.ipynb"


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
    listed = {each.replace("matplotlib-base", "matplotlib") for each in conda + pip} - {"python=3.12", "pip"}
    assert listed == set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    assert any(each.startswith("llvmlite") for each in pip)


def test_lab_copies_lessons_without_outputs_and_solutions_with_them(tmp_path):
    copied, kept = copy_course(tmp_path)
    assert (copied, kept) == (len([path for path in tmp_path.rglob("*") if path.is_file()]), 0)
    lesson, original = (nbformat.read(folder / FIRST, as_version=4) for folder in (tmp_path, ROOT))
    assert [cell.source for cell in lesson.cells] == [cell.source for cell in original.cells]
    assert not any(cell.get("outputs") for cell in lesson.cells)
    solution = FIRST.replace("/", "/solutions/")
    assert (tmp_path / solution).read_bytes() == (ROOT / solution).read_bytes()


def test_lab_never_overwrites_and_brings_back_what_was_deleted(tmp_path):
    total, _ = copy_course(tmp_path)
    (tmp_path / FIRST).write_text("my work")
    (tmp_path / "notebooks/playground.ipynb").unlink()
    assert copy_course(tmp_path) == (1, total - 1)
    assert (tmp_path / FIRST).read_text() == "my work"
    assert (tmp_path / "notebooks/playground.ipynb").exists()


def test_lab_opens_the_first_lesson_in_the_learners_folder(tmp_path):
    output = run(sys.executable, "-m", "dagkit", "lab", tmp_path / "my course", "--show-config-json")
    config = json.loads(output[output.index("{") :])
    assert config["ServerApp"]["root_dir"] == str(tmp_path / "my course")
    assert FIRST in json.dumps(config)
    overrides = json.loads(Path(config["LabApp"]["app_settings_dir"], "overrides.json").read_text())
    assert overrides["@jupyterlab/apputils-extension:notification"]["fetchNews"] == "false"


def test_lab_leaves_a_flags_value_to_jupyter(tmp_path):
    output = run(sys.executable, "-m", "dagkit", "lab", "--port", "8890", "--show-config-json", cwd=tmp_path)
    assert int(json.loads(output[output.index("{") :])["ServerApp"]["port"]) == 8890
    assert [path.name for path in tmp_path.iterdir()] == ["dagkit-course"]


def test_a_wheel_holds_the_course_and_compiles_away_from_the_checkout(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    program = f"""
import pathlib, dagkit
from dagkit.course.machinery.lab import copy_course
assert dagkit.__file__.startswith({str(tmp_path)!r})
copy_course(pathlib.Path("course"))
dagkit.compile(dagkit.example("undef-returns")).save("page.html")
from dagkit.course.a_target_of_your_own import FUNCTIONS, rv32
assert dagkit.compile(FUNCTIONS["gcd"], rv32.RV32).run("gcd", 84, 36) == 12
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "course" / FIRST).exists()
    assert (tmp_path / "course/figures/pipeline.png").exists()
    assert (tmp_path / "course/notebooks/rv32.py").exists()
    assert "StoreRetval" in (tmp_path / "page.html").read_text(encoding="utf-8")
