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
        _kill_on_hangup(self.stdin, pid)

    def tie_group(self, group: int) -> None:
        """For a process group that does not get the pipe. Both ends stay here: the first to close rings the other."""
        for end in (self.stdin, self._ours):
            _kill_on_hangup(end, -group)

    def close(self) -> None:
        os.close(self._ours)
        os.close(self.stdin)


def _kill_on_hangup(end: int, owner: int) -> None:
    if sys.platform == "linux":
        with suppress(ProcessLookupError):  # it has ended already
            fcntl.fcntl(end, fcntl.F_SETOWN, owner)
        fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
