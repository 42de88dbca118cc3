"""Print the package's size by folder, and fail if it has grown too much: `python tools/size.py`."""

import sys
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "dagkit"
CEILING = 26_000
# The package does not meet its ceiling. It may shrink towards it, but not grow: only ever lower this.
OVERRUN = 2_675
DAG_CEILING = 5_000  # for dag/ with patches/, which is what a learner reads


def count() -> tuple[Counter[str], Counter[str]]:
    """The files and the lines of Python in each folder. Blank lines count too."""
    files, lines = Counter[str](), Counter[str]()
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).parts[:-1]
        depth = 2 if "targets" in parts else 1
        folder = "/".join(parts[:depth]) or "(top)"
        files[folder] += 1
        lines[folder] += len(path.read_text(encoding="utf-8").splitlines())
    return files, lines


def beside(lines: int, ceiling: int) -> str:
    distance = f"{lines - ceiling:,} OVER" if lines > ceiling else f"{ceiling - lines:,} under"
    return f"{lines:,} lines, {distance} the ceiling of {ceiling:,}"


def main() -> int:
    files, lines = count()
    for folder in sorted(files):
        print(f"{folder:16}{files[folder]:4} files{lines[folder]:8,} lines")
    package, dag = lines.total(), lines["dag"] + lines["patches"]
    print(f"The package: {beside(package, CEILING)}")
    print(f"dag/ with patches/: {beside(dag, DAG_CEILING)}")
    return package > CEILING + OVERRUN or dag > DAG_CEILING


if __name__ == "__main__":
    sys.exit(main())
