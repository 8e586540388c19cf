"""The ``fastml`` command. Heavy imports happen inside each subcommand."""

import argparse
from collections.abc import Sequence

from fastml import __version__

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="fastml", description="Multi-label and partial multi-label learning."
    )
    parser.add_argument("--version", action="version", version=f"fastml {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("demo", help="learn from over-tagged images of handwritten digits")
    parser.parse_args(argv)

    from fastml.cli._demo import run_demo

    run_demo()
    return 0
