"""Looking at the process table."""

from contextlib import suppress

import psutil


def gone(process):
    """A process, or its id."""
    try:
        return psutil.Process(int(getattr(process, "pid", process))).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def encoders(parent=None):
    found = []
    for child in (parent or psutil.Process()).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if "libx264" in child.cmdline() else []
    return found
