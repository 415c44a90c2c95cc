import dataclasses
import json
import os
from contextlib import AsyncExitStack

import pytest

from rushes.client import AsyncClient
from tests.support.stack import running_stack

SETTINGS = {"UNDO_SECONDS": "1", "CLAIM_SECONDS": "3", "TEMPORAL_UI": "http://127.0.0.1:9/"}
GROUPS = {"editors": ["review"], "uploaders": ["submit"], "partners": {"tenant": "partner", "roles": ["admin"]}}


@pytest.fixture(scope="module")
def issuer():
    """A module that tests single sign-on has its own."""


@pytest.fixture(scope="module")
async def stack(tmp_path_factory, issuer):
    oidc = {
        "OIDC_ISSUER": issuer,
        "OIDC_CLIENT_ID": "rushes",
        "OIDC_CLIENT_SECRET": "secret",
        "OIDC_GROUPS": json.dumps(GROUPS),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (SETTINGS | (oidc if issuer else {})).items():
            patch.setenv(f"RUSHES_{name}", value)
        async with running_stack(tmp_path_factory.mktemp("home")) as running:
            yield running


@pytest.fixture
async def tenant(stack):
    """The stack as a new tenant's admin sees it, with an empty queue."""
    async with AsyncExitStack() as held:
        name = f"t{os.urandom(4).hex()}"
        token = await stack.key("admin", tenant=name)
        client = await held.enter_async_context(AsyncClient(stack.url, token))
        own = dataclasses.replace(stack, client=client, token=token)
        own.name = name
        yield own
