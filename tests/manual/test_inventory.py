"""Each code block of the manual is run by a test that takes it from its page, or is listed here with the reason."""

import ast

from tests.support.manual import PAGES, ROOT, blocks, example

# A test takes these, but cannot run every line.
PARTLY = {
    ("README.md", "make demo"): "`make test` is this suite",
    ("README.md", "pip install"): "pip would fetch every dependency; test_install.py has uv install the package",
    ("deployment.md", "docker build"): "needs a container engine; its file and tag are checked",
    ("deployment.md", "./setup.sh"): "`up` and `exec` need a container engine; Compose reads their options",
    ("deployment.md", "helm install"): "needs a cluster; the Secrets are made as a dry run, and the chart is rendered",
    ("deployment.md", "systemctl"): "`useradd`, `install.sh` and `--now` would change the machine",
    ("reliability.md", "make drills"): "takes minutes; the drills' parser reads its arguments",
    ("understanding.md", "pip install"): "fetches PyTorch, as `make models` does; the extra's name is checked",
}
NOT_RUN = {
    ("architecture.md", "──> gateway"): "a diagram",
    ("monitoring.md", "StartWorkflow"): "a diagram",
    ("publishing.md", "Surrogate-Key"): "only Fastly runs its own VCL",
    ("replay.md", "parts from this code"): "a sample of output",
    ("replay.md", "workflow.patched"): "a fragment of a change that is yet to be made",
    ("scaling.md", "QUEUE  "): "a sample of output",
}


def taken():
    for path in ROOT.glob("tests/**/*.py"):
        if "example(" in (source := path.read_text()):
            for node in ast.walk(ast.parse(source)):
                match node:
                    case ast.Call(func=ast.Name("example"), args=[ast.Constant(page), ast.Constant(words)]):
                        yield page, words


def found(names):
    return {(page, example(page, words)) for page, words in names}


def test_every_block_is_run_or_listed():
    tested, every = found(taken()), {(name, text) for name, path in PAGES.items() for text in blocks(path)}
    assert every - tested == found(NOT_RUN)
    assert found(PARTLY) <= tested
