"""Print the package's size by folder: `python tools/size.py`."""

from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "dagkit"
CORE = ("dag", "ops", "patches")  # what a learner reads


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


def main() -> None:
    files, lines = count()
    for folder in sorted(files):
        print(f"{folder:16}{files[folder]:4} files{lines[folder]:8,} lines")
    print(f"The core ({', '.join(CORE)}): {sum(lines[folder] for folder in CORE):,} lines")
    print(f"The package: {lines.total():,} lines")


if __name__ == "__main__":
    main()
