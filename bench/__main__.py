"""Rewrites every table of the manual, by running the sections that its pages name."""

import re
import shutil
import subprocess
import sys

from bench.protocol import CELLS
from bench.report import PAGES, START

if __name__ == "__main__":
    shutil.rmtree(CELLS, ignore_errors=True)
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    commands = (
        [sys.executable, "-m", f"bench.{module}", section, "--write"]
        for module, section in re.findall(START.format(r"(\w+)", r"(\w+)"), manual)
    )
    sys.exit(max(subprocess.run(command, check=False).returncode for command in commands))
