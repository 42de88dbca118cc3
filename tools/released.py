"""Make the fingerprints by which an upgrade knows the first releases' files: `python tools/released.py`.

Later releases need none, since their `dagkit lab` keeps a record in the course folder. So run this only if
`fingerprint` changes. It needs the git history, and it also keeps a sample of each release for the tests.
"""

import json
import subprocess
import tarfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import nbformat

from dagkit.course.machinery.editions import PARTS, RELEASED, fingerprint

ROOT = Path(__file__).parent.parent
RELEASES = ("55b07e8", "4705316")
FOLDERS = ROOT / "tests" / "data" / "course-folders"


def git(*words: str) -> bytes:
    return subprocess.check_output(["git", *words], cwd=ROOT)


def files_of(release: str) -> Iterator[tuple[str, bytes]]:
    for name in git("ls-tree", "-r", "--name-only", release, *PARTS).decode().splitlines():
        yield name, git("show", f"{release}:{name}")


def as_sample(name: str, data: bytes) -> bytes:
    """A notebook loses its outputs, which are large, and are no part of its fingerprint."""
    if not name.endswith(".ipynb"):
        return data
    notebook = nbformat.reads(data.decode(), as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return f"{nbformat.writes(notebook)}\n".encode()


def write_sample(release: str) -> None:
    with tarfile.open(FOLDERS / f"{release}.tar.xz", "w:xz") as archive:
        for name, data in files_of(release):
            sample, entry = as_sample(name, data), tarfile.TarInfo(name)
            entry.size = len(sample)
            archive.addfile(entry, BytesIO(sample))


def main() -> None:
    fingerprints = {}
    for release in RELEASES:
        fingerprints[release] = {name: fingerprint(data) for name, data in files_of(release)}
        write_sample(release)
    RELEASED.write_text(json.dumps(fingerprints, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
