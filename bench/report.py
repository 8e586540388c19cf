"""Prints Markdown tables, and fails the run if a target is missed."""

import argparse
import sys
from collections.abc import Callable

from bench.measure import IS_TOY


class Report:
    def __init__(self) -> None:
        self.missed: list[str] = []

    def table(self, *header: str) -> None:
        print()
        self.row(*header)
        self.row(*["---"] * len(header))

    def row(self, *cells: object) -> None:
        texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {' | '.join(texts)} |", flush=True)

    def target(self, description: str, met: bool) -> None:
        verdict = "not judged at toy size" if IS_TOY else "met" if met else "MISSED"
        print(f"\n{verdict}: {description}", flush=True)
        if verdict == "MISSED":
            self.missed.append(description)


def run(description: str | None, *sections: Callable[[Report], None]) -> None:
    """Run the sections named on the command line, or all of them."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(by_name))
    names = parser.parse_args().sections or list(by_name)
    if unknown := set(names) - set(by_name):
        parser.error(f"unknown section {unknown.pop()!r}; choose from {', '.join(by_name)}")
    report = Report()
    for name in names:
        print(f"\n## {name}")
        by_name[name](report)
    if report.missed:
        sys.exit(f"\n{len(report.missed)} missed: {'; '.join(report.missed)}")
