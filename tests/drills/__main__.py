"""`make drills`. It exits with 1 if anything does not hold, and then keeps the logs."""

import argparse
import asyncio
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401 (dummy keys, and none of the user's settings)
from tests.drills import faults, growth, recovery
from tests.drills.drill import mixed

DRILLS = [mixed, recovery.takeover, recovery.cancel, recovery.outage, recovery.restore, growth.memory, growth.length]
DRILLS = {drill.__name__: drill for drill in DRILLS}


async def main(options):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    failed = False
    for name in options.drills or DRILLS:
        folder = Path(tempfile.mkdtemp(prefix=f"rushes-drill-{name}-"))
        print(f"\n{name}, in {folder}", flush=True)
        if wrong := await DRILLS[name](folder, options):
            print(*(f"FAILED {each}" for each in wrong), sep="\n", flush=True)
            failed = True
        else:
            print("held", flush=True)
            shutil.rmtree(folder)
    return failed


parser = argparse.ArgumentParser(prog="make drills", description=__doc__)
parser.add_argument("drills", nargs="*", help=f"any of {', '.join(DRILLS)}; by default, all")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--assets", type=int, default=200, help="in the mixed drill")
parser.add_argument("--faults", type=int, default=100, help="in the mixed drill, at least")
parser.add_argument("--only", action="append", choices=faults.FAULTS, metavar="FAULT", help="can be repeated")
parser.add_argument("--many", type=int, default=1000, help="assets in the memory drill")

if __name__ == "__main__":
    options = parser.parse_args()
    if unknown := set(options.drills) - set(DRILLS):
        parser.error(f"there is no drill {min(unknown)!r}")
    sys.exit(asyncio.run(main(options)))
