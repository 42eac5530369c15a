"""Runs the speed benchmarks, and writes their tables into docs/benchmarks.md. Linux only."""

import argparse
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
# Each table, and the module whose function of that name measures it.
TABLES = {
    "tick": "tick",
    "nodes": "nodes",
    "recorder": "nodes",
    "ridge": "fitting",
    "mlp": "fitting",
    "calls": "verbs",
    "verbs": "verbs",
    "bags": "import_bags",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of: {', '.join(TABLES)}")
    names = parser.parse_args().tables or list(TABLES)
    if unknown := set(names) - set(TABLES):
        parser.error(f"unknown tables: {', '.join(unknown)}")
    if len(names) > 1:  # so that no table is measured among another's threads and memory
        for name in names:
            subprocess.run([sys.executable, __file__, name], check=True)
        return
    (name,) = names
    table = getattr(import_module(TABLES[name]), name)()
    place = re.compile(rf"(<!-- {name} -->\n)(\|.*\n)*")
    page = place.sub(lambda found: f"{found[1]}{table}\n", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
