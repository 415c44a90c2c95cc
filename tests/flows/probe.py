"""The function that these tests' flows call. It does as its input says."""

import sys
import time
from pathlib import Path
from typing import Any

from rushes.flows.functions import Code, Context, RushesError, function


@function
def probe(context: Context, give: Any = None, tally: str = "", fail: str = "", until: str = "", note: str = "") -> Any:
    """Each call adds a line to the file `tally`. It fails with the code `fail`, or waits, until `until` exists."""
    if tally:
        with Path(tally).open("a") as file:
            file.write(f"{give}\n"[-20:])
    print("probing", file=sys.stderr)
    if fail and not (until and Path(until).exists()):
        raise RushesError(Code(fail), "It was told to.")
    while until and not Path(until).exists():
        time.sleep(0.01)
    if note:
        context.note(note)
    return give
