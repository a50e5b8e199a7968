"""Holds the screen to the rehearsal on many generated CMake projects."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.insert(0, str(Path(__file__).parents[2]))

from screening.compare import Bench, tally
from support import parts

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--first", type=int, default=0, metavar="SEED")
parser.add_argument("--projects", type=int, default=300)
parser.add_argument("--cmake", default="4", metavar="VERSION")
parser.add_argument("--generator", default="Ninja")
parser.add_argument("--scratch", type=Path, metavar="DIR", help="a new folder, to keep the last project in")
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    home = (arguments.scratch or Path(temporary)).absolute()
    bench = Bench(home, parts.link_toolkit(home / "cuda"), arguments.cmake, arguments.generator)
    outcomes = tally(bench, range(arguments.first, arguments.first + arguments.projects))
for outcome, seeds in outcomes.items():
    print(f"{len(seeds)} {outcome}", *(seeds[:30] if outcome not in ("cleared", "faulty") else ()))
sys.exit(bool(outcomes["wrongly cleared"]))
