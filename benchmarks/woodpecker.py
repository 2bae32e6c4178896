"""Scoring simulated patients with the built-in `woodpecker`, beside merely reading and writing them.

python -m benchmarks.woodpecker [--patients 1000000] [--repeats 3]

Each figure is a whole process, with its start-up. CPU seconds are the least of the repeats, and memory the most.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import run

SIMULATE = """
import sys, numpy as np, pandas as pd
from nephrisk.tables import write_table
from nephrisk.tables.spellings import COMORBIDITIES
path, n, layout = sys.argv[1], int(sys.argv[2]), sys.argv[3]
random = np.random.default_rng(0)
conditions = {names[0]: random.binomial(1, 0.14, n) for names in COMORBIDITIES}
patients = {
    "id": np.char.zfill(np.arange(n).astype(str), 10),
    "age": random.uniform(18, 95, n).round(1),
    "sex": random.choice(["female", "male"], n),
    "egfr": random.uniform(5, 100, n).round(1),
    "acr_mg_g": np.where(random.random(n) < 0.02, np.nan, random.lognormal(3, 1.8, n).clip(0.1, 50_000).round(1)),
    "smoking": random.choice(["yes", "no"], n, p=[0.15, 0.85]),
}
patients |= {"comorbidities": sum(conditions.values())} if layout == "a count" else conditions
write_table(pd.DataFrame(patients), path)
"""
COPIES = {
    "pandas": "import sys, pandas as pd; pd.read_csv(sys.argv[1], dtype={'id': str}).to_csv(sys.argv[2], index=False)",
    "nephrisk": """
import sys, pandas as pd
from nephrisk.tables import read_table, write_table
cells = read_table(sys.argv[1]).cells
write_table(pd.DataFrame({name: pd.arrays.ArrowExtensionArray(each) for name, each in cells.items()}), sys.argv[2])
""",
}


def best(repeats, *arguments):
    costs = [run(sys.executable, *arguments) for _ in range(repeats)]
    return min(cost.cpu_seconds for cost in costs), max(cost.gigabytes for cost in costs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Comorbidities as | `predict`, CPU s | Peak GB | Against a copy by pandas | Against a copy by nephrisk |")
    print("|---|---:|---:|---:|---:|")
    for layout in ("a count", "13 columns"):
        with tempfile.TemporaryDirectory() as scratch:
            patients, out = Path(scratch, "patients.csv"), Path(scratch, "out.csv")
            run(sys.executable, "-c", SIMULATE, patients, options.patients, layout)
            command = ("-m", "nephrisk", "predict", patients, "--model", "woodpecker", "--out", out, "--force")
            seconds, peak = best(options.repeats, *command)
            copies = [best(options.repeats, "-c", code, patients, out)[0] for code in COPIES.values()]
        ratios = " | ".join(f"{seconds / copy:.2f}× ({copy:.1f} s)" for copy in copies)
        print(f"| {layout} | {seconds:.1f} | {peak:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
