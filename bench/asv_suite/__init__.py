"""``asv run``: the time and peak memory of every workload on the compiled kernels."""

import sys
from pathlib import Path

# Last, so that the build which asv installed is found before the source tree.
sys.path.append(str(Path(__file__).resolve().parents[2]))
