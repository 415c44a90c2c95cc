"""The names of the queues that encode: cpu, gpu, one for each pool, and beside each of them one for each build."""

from rushes.model.names import Queue

POOL_NAME = r"^[a-z0-9][a-z0-9_-]{0,31}$"
HOST_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"
_POOL = "pool-"


def pool_queue(pool: str | None) -> str:
    return Queue.CPU.value if pool in (None, Queue.CPU) else f"{_POOL}{pool}"


def pool_of(queue: str) -> str | None:
    return queue.removeprefix(_POOL) if queue.startswith(_POOL) else None


def encodes(queue: str) -> bool:
    return queue in (Queue.CPU, Queue.GPU) or pool_of(queue) is not None


def build_queue(queue: str, build: str) -> str:
    """It is empty unless workers of two builds serve the queue."""
    return f"{queue}@{build}"


def is_build_queue(queue: str) -> bool:
    shared, _, build = queue.partition("@")
    return bool(build) and encodes(shared)
