from tests.support.tools import tool
from workers.devserver import dev_server
from workers.toolchain import TEMPORAL


def test_the_loader_of_another_processor_is_not_used(tmp_path, monkeypatch):
    temporal = tool(TEMPORAL)
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with dev_server(temporal, tmp_path, lasting=False) as server:
        assert server.process.args[0] == str(temporal)
