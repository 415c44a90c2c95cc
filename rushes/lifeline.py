"""Child processes that do not outlive their parent, even when it is killed."""

import fcntl
import os
import signal
import sys
from contextlib import suppress


class Lifeline:
    """A pipe for a child's stdin. When our end closes, for whatever reason, Linux kills the child.

    A parent-death signal would need a `preexec_fn`, and so a full fork of this process for every child.
    """

    def __init__(self) -> None:
        self.stdin, self._ours = os.pipe()

    def tie(self, pid: int) -> None:
        if sys.platform == "linux":
            with suppress(ProcessLookupError):  # it has ended already
                fcntl.fcntl(self.stdin, fcntl.F_SETOWN, pid)
            fcntl.fcntl(self.stdin, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(self.stdin, fcntl.F_SETFL, os.O_ASYNC)

    def close(self) -> None:
        os.close(self._ours)
        os.close(self.stdin)
