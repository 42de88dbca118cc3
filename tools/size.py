"""Print the package's size by folder, and fail past its ceilings: `python tools/size.py`."""

import sys
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "dagkit"
CEILING = 26_000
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


def main() -> int:
    files, lines = count()
    for folder in sorted(files):
        print(f"{folder:16}{files[folder]:4} files{lines[folder]:8,} lines")
    totals = [
        ("The package", lines.total(), CEILING),
        ("dag/ with patches/", lines["dag"] + lines["patches"], DAG_CEILING),
    ]
    for name, total, ceiling in totals:
        verdict = "PAST" if total > ceiling else "within"
        print(f"{name}: {total:,} lines, {verdict} the ceiling of {ceiling:,}")
    return any(total > ceiling for _, total, ceiling in totals)


if __name__ == "__main__":
    sys.exit(main())
