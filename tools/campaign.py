"""Break things on purpose, and see that nothing is lost, nothing hangs and no traceback shows. Linux only.

python tools/campaign.py [PART...] [--seed N] [--share S] [--only TEXT]
"""

import argparse
import os
import tempfile
import time
from importlib import import_module
from pathlib import Path

PARTS = ("kills", "full-disks", "read-only", "damage", "media", "recipes", "tables")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="run this share of the usual number of cases")
    parser.add_argument("--only", default="", help="run the commands, files or formats with this in their names")
    parser.add_argument("--keep", type=Path, help="copy the inputs that show a fault into this folder")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()}")

    # A fork would lose the threads that these libraries start as they load.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    from faults import running
    from faults.trial import Trial
    from faults.world import World

    running.prepare()
    faults = 0
    with tempfile.TemporaryDirectory(prefix="campaign-") as folder:
        world = World.built_in(Path(folder).resolve())
        for part in options.parts or PARTS:
            trial, started = Trial(part, options.seed, options.share, options.only, options.keep), _cpu_seconds()
            with trial.case("the part itself"):
                import_module(f"faults.{part.replace('-', '_')}").run(world, trial)
            print(f"{trial} ({_cpu_seconds() - started:.0f} CPU seconds)", flush=True)
            faults += trial.faults
    return 1 if faults else 0


def _cpu_seconds() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


if __name__ == "__main__":
    raise SystemExit(main())
