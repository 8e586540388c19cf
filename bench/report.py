"""Prints Markdown tables, writes them into the manual, and fails the run if a target is missed."""

import argparse
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

from joblib import cpu_count

from bench.measure import IS_TOY

PAGES = sorted(Path(__file__).parents[1].glob("docs/*.md"))
# In a page, what stands between these two lines comes from the named module and section.
START = "<!-- bench.{} {} -->\n"
END = "<!-- end -->"


class Report:
    def __init__(self) -> None:
        self.missed: list[str] = []
        self.lines: list[str] = []

    def text(self, line: str = "") -> None:
        """A line that also goes into the manual."""
        self.lines.append(line)
        print(line, flush=True)

    def table(self, *header: str) -> None:
        self.text()
        self.row(*header)
        self.row(*["---"] * len(header))

    def row(self, *cells: object) -> None:
        texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        self.text(f"| {' | '.join(texts)} |")

    def target(self, description: str, met: bool) -> None:
        verdict = "not judged at toy size" if IS_TOY else "met" if met else "MISSED"
        print(f"\n{verdict}: {description}", flush=True)
        if verdict == "MISSED":
            self.missed.append(description)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(.+?)\s*: (.*)", info.read_text())) if info.exists() else {}
    model = (
        f" (family {fields['cpu family']}, model {fields['model']})" if "model" in fields else ""
    )
    return f"{cpu_count()} cores of {fields.get('model name', platform.processor())}{model}"


def write(module: str, section: str, lines: list[str]) -> None:
    """Put a section's lines into the page that has a place for them."""
    start = START.format(module, section)
    source = f"*From `python -m bench.{module} {section}`, on {hardware()}.*"
    for page in PAGES:
        before, found, rest = page.read_text("utf-8").partition(start)
        if found:
            text = "\n\n".join([before + start[:-1], "\n".join(lines).strip(), source, END])
            page.write_text(text + rest.partition(END)[2], "utf-8")


def run(description: str | None, *sections: Callable[[Report], None]) -> None:
    """Run the sections named on the command line, or all of them."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(by_name))
    parser.add_argument("--write", action="store_true", help="rewrite the manual's tables")
    arguments = parser.parse_args()
    module = Path(sys.argv[0]).stem
    if unknown := set(arguments.sections) - set(by_name):
        parser.error(f"unknown section {unknown.pop()!r}; choose from {', '.join(by_name)}")
    missed = []
    for name in arguments.sections or by_name:
        print(f"\n## {name}")
        by_name[name](report := Report())
        missed += report.missed
        if arguments.write and not IS_TOY:
            write(module, name, report.lines)
    if missed:
        sys.exit(f"\n{len(missed)} missed: {'; '.join(missed)}")
