"""The real programs that tests run, installed on first use where conda-forge has them."""

import asyncio
import functools
import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from workers import toolchain

SEAWEEDFS = toolchain.Tool("weed", "seaweedfs 4.18.*", "version")
GRPCURL = toolchain.Tool("grpcurl", "grpcurl 1.9.*")
BUF = toolchain.Tool("buf", "buf 1.66.*")
CURL = toolchain.Tool("curl", "curl 8.*")
JQ = toolchain.Tool("jq", "jq 1.*")
SQLITE = toolchain.Tool("sqlite3", "sqlite 3.*")
NODE = toolchain.Tool("node", "nodejs 26.*", suits=lambda version: version >= "v26")
POSTGRES = toolchain.Tool("initdb", "postgresql 17.*", suits=lambda _: False)  # a system's is laid out otherwise


@functools.cache
def tool(which):
    with ThreadPoolExecutor(1) as thread:  # a test's event loop may be running in this one
        return thread.submit(asyncio.run, toolchain.find(which)).result()


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def ffmpeg(arguments, *more, cwd=None):
    words = [tool(toolchain.FFMPEG), "-v", "error", "-nostdin", "-y", *shlex.split(arguments), *map(str, more)]
    done = subprocess.run(words, capture_output=True, cwd=cwd)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def ffprobe(path, arguments="-show_streams -show_format"):
    program = tool(toolchain.FFMPEG).with_name("ffprobe")
    words = [program, "-v", "error", "-of", "json", *shlex.split(arguments), str(path)]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
