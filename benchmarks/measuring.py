"""What the benchmarks share: the cost of a child process, and the paper-scale cohort."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("NEPHRISK_SHARED", ROOT.parent / "shared"))
RSCRIPT = os.environ.get("NEPHRISK_RSCRIPT", "Rscript")
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")

# Linux counts in a child's peak memory what its parent held at the fork, so a small process stands between them.
_GO_BETWEEN = """
import os, resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"\\n{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024)}")
sys.exit(code)
"""


class Cost(NamedTuple):
    printed: str
    seconds: float
    cpu_seconds: float
    gigabytes: float

    @property
    def numbers(self):
        return [float(word) for word in self.printed.split()]


def run(*command, env=ONE_THREAD):
    start = time.perf_counter()
    arguments = [sys.executable, "-S", "-c", _GO_BETWEEN, *map(str, command)]
    child = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | env, check=False)
    seconds = time.perf_counter() - start
    if child.returncode:
        sys.exit(f"{command[0]} failed:\n{child.stderr}")
    printed, _, usage = child.stdout.rstrip().rpartition("\n")
    cpu_seconds, peak = map(float, usage.split())
    return Cost(printed, seconds, cpu_seconds, peak / 1e9)


def nephrisk(*arguments):
    return run(sys.executable, "-m", "nephrisk", *arguments, env={})


def paper_scale(people, path):
    """A simulated cohort shaped like the KDpredict paper's: the reference one, where that is at hand."""
    script = SHARED / "reference" / "paper_scale.py"
    if script.exists():
        run(sys.executable, script, people, 1, path)
    else:
        print(f"There is no {script}, so the cohort comes from `nephrisk simulate cohort`.")
        nephrisk("simulate", "cohort", "--n", people, "--seed", 1, "--out", path)
    return path
