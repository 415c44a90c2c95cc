"""The folder that `rushes run` fills. A hidden list in it tells an earlier run's files from the user's own."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rushes.model.base import Model

LIST = ".rushes-run.json"


class _Written(Model):
    files: dict[str, tuple[int, int]] = {}  # the size and the time of change, by name


@contextmanager
def replacing(folder: Path, names: Collection[str], source: Path | None) -> Iterator[None]:
    """Around the writing of these files. Afterwards an earlier run's others go, unless changed or just used."""
    earlier = _Written()
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        earlier = _Written.from_record((folder / LIST).read_bytes())
    yield
    for name, stamp in earlier.files.items():
        path = folder / name
        with suppress(OSError):  # it is gone, or its folder still holds something
            ours = path.resolve() == path and path.is_relative_to(folder) and _stamp(path) == stamp
            if ours and name not in names and not (source and path.samefile(source)):
                path.unlink()
                for parent in path.relative_to(folder).parents[:-1]:
                    (folder / parent).rmdir()
    if names:
        (folder / LIST).write_bytes(_Written(files={name: _stamp(folder / name) for name in names}).to_json())
    elif earlier.files:
        (folder / LIST).unlink()
        with suppress(OSError):
            folder.rmdir()


def _stamp(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_size, found.st_mtime_ns
