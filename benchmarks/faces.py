"""The same actions through each interface. Each gives what it saw, so that a quick wrong answer cannot count."""

import asyncio
import json
import time
from contextlib import aclosing

from benchmarks import gateway
from benchmarks.gateway import pb
from rushes.client import NewRun
from rushes.model.flow_run import UNDER_WAY
from rushes.model.function import FINDINGS_IN_PAGE
from rushes.storage.blocks import read_blocks
from tests.support.rushes_command import RUSHES
from tests.support.stack import program

PAGE, NO_MATCH, REASON = 10, "nowhere", "No."
_SHOWN = """async ([hash, selector, text]) => {
  if (hash) location.hash = hash;
  const find = () => [...document.querySelectorAll(selector)].find((node) => node.textContent.includes(text));
  for (const end = performance.now() + 30000; !find(); await new Promise(requestAnimationFrame))
    if (performance.now() > end) throw new Error(`No ${selector} with ${text}`);
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
}"""


class Cli:
    def __init__(self, environment):
        self._environment = environment

    async def _run(self, *words):
        return json.loads(await program(RUSHES, *words, "--json", env=self._environment))

    async def submit(self, case):
        return (await self._run("submit", case.file))["id"]

    async def status(self, case):
        return (await self._run("status", case.asset))["state"]

    async def list(self, case):
        return len(await self._run("list", "--limit", PAGE))

    async def search(self, case):
        return len(await self._run("list", "--search", NO_MATCH))

    async def findings(self, case):
        return len((await self._run("findings", case.asset))["findings"])

    async def fleet(self, case):
        return (await self._run("fleet"))["queues"][0]["name"]

    async def call(self, case):
        return (await self._run("function", "call", "probe", "--input", json.dumps(case.given)))["output"]

    async def flow_run(self, case):
        return (await self._run("flow", "run", case.flow))["state"]

    async def flow_status(self, case):
        return (await self._run("flow", "status", case.run))["state"]

    async def history(self, case):
        return bool((await self._run("history", case.run))["runs"])

    async def approve(self, asset):
        await self._run("approve", asset.id)

    async def reject(self, asset):
        await self._run("reject", asset.id, "--reason", REASON)

    async def withdraw(self, asset):
        await self._run("withdraw", asset.id)


class Client:
    def __init__(self, client):
        self._client = client

    async def submit(self, case):
        return (await self._client.submit(case.file)).id

    async def status(self, case):
        return (await self._client.get(case.asset)).state

    async def list(self, case):
        async with aclosing(self._client.assets(limit=PAGE)) as assets:
            return len([await anext(assets) for _ in range(PAGE)])

    async def search(self, case):
        return len([asset async for asset in self._client.assets(search=NO_MATCH)])

    async def events(self, case):
        return len(await self._client.events(case.asset))

    async def findings(self, case):
        return len((await self._client.findings(case.asset)).findings)

    async def fleet(self, case):
        return (await self._client.fleet()).queues[0].name

    async def call(self, case):
        return (await self._client.call("probe", case.given)).output

    async def flow_run(self, case):
        run = await self._client.wait_for_run((await self._client.start_flow(NewRun(flow=case.flow))).id)
        case.run = run.id
        return run.state

    async def flow_status(self, case):
        return (await self._client.get_run(case.run)).state

    async def approve(self, asset):
        await self._client.approve(asset.id, asset.revision)

    async def reject(self, asset):
        await self._client.reject(asset.id, asset.revision, REASON)

    async def withdraw(self, asset):
        await self._client.withdraw(asset.id)


async def _ended(state_of, run_id):
    while (state := await state_of(run_id)) in UNDER_WAY:
        await asyncio.sleep(0.02)
    return state


class Rest(gateway.Rest):
    async def _other(self, method, path, **options):
        async with self.link.request(method, f"/v1/{path}", raise_for_status=True, **options) as reply:
            return await reply.json()

    async def _run_state(self, run_id):
        return (await self._other("GET", f"runs/{run_id}"))["state"]

    async def submit(self, case):
        asset_id = await self.create(case.file.stat().st_size)
        with case.file.open("rb") as file:
            await self._call("PATCH", f"/{asset_id}/source", data=file)
        return asset_id

    async def status(self, case):
        return (await self._call("GET", f"/{case.asset}"))["state"]

    async def list(self, case):
        return len((await self._call("GET", "", params={"limit": PAGE}))["assets"])

    async def search(self, case):
        return len((await self._call("GET", "", params={"search": NO_MATCH}))["assets"])

    async def events(self, case):
        return len(await self._call("GET", f"/{case.asset}/events"))

    async def findings(self, case):
        count, cursor = 0, ""
        while cursor is not None:
            page = await self._call("GET", f"/{case.asset}/findings?limit={FINDINGS_IN_PAGE}&cursor={cursor}")
            count, cursor = count + len(page["findings"]), page["cursor"]
        return count

    async def fleet(self, case):
        return (await self._other("GET", "fleet"))["queues"][0]["name"]

    async def call(self, case):
        return (await self._other("POST", "functions/probe/calls", json={"input": case.given}))["output"]

    async def flow_run(self, case):
        return await _ended(self._run_state, (await self._other("POST", "runs", json={"flow": case.flow}))["id"])

    async def flow_status(self, case):
        return await self._run_state(case.run)

    async def approve(self, asset):
        await self._call("POST", f"/{asset.id}/approve", json={"revision": asset.revision})

    async def reject(self, asset):
        await self._call("POST", f"/{asset.id}/reject", json={"revision": asset.revision, "reason": REASON})

    async def withdraw(self, asset):
        await self._call("POST", f"/{asset.id}/withdraw")


class Grpc(gateway.Grpc):
    def _ask(self, name, **fields):
        return self._call(name, getattr(pb, f"{name}Request")(**fields))

    async def _run_state(self, run_id):
        return (await self._ask("GetRun", run_id=run_id)).run.state

    async def submit(self, case):
        asset_id = await self.create(case.file.stat().st_size)
        blocks = read_blocks(case.file, 0, lambda _: None)
        await self._call("Upload", (pb.UploadRequest(asset_id=asset_id, data=b) async for b in blocks), "stream_unary")
        return asset_id

    async def status(self, case):
        return (await self._ask("GetAsset", asset_id=case.asset)).asset.state

    async def list(self, case):
        return len((await self._ask("ListAssets", limit=PAGE)).assets)

    async def search(self, case):
        return len((await self._ask("ListAssets", search=NO_MATCH)).assets)

    async def events(self, case):
        return len((await self._ask("ListEvents", asset_id=case.asset)).events)

    async def findings(self, case):
        count, cursor = 0, None
        while cursor != "":
            page = await self._ask("ListFindings", asset_id=case.asset, limit=FINDINGS_IN_PAGE, cursor=cursor)
            count, cursor = count + len(page.findings), page.cursor
        return count

    async def fleet(self, case):
        return (await self._ask("GetFleet")).queues[0].name

    async def call(self, case):
        return (await self._ask("CallFunction", function="probe", input=case.given)).output.string_value

    async def flow_run(self, case):
        return await _ended(self._run_state, (await self._ask("StartFlow", flow=case.flow)).run.id)

    async def flow_status(self, case):
        return await self._run_state(case.run)

    async def approve(self, asset):
        await self._ask("Approve", asset_id=asset.id, revision=asset.revision)

    async def reject(self, asset):
        await self._ask("Reject", asset_id=asset.id, revision=asset.revision, reason=REASON)

    async def withdraw(self, asset):
        await self._ask("Withdraw", asset_id=asset.id)


class Console:
    """Waits until the page has painted what is expected. `began` leaves out the way to the link or the button."""

    def __init__(self, visitor):
        self._me, self._page, self.began = visitor, visitor.page, 0

    async def _shown(self, selector, text="", to=None):
        await self._page.evaluate(_SHOWN, [to and f"#/{to}", selector, text])

    async def rest(self):
        """On a page that asks for nothing more."""
        await self._shown(".empty", "All runs", "flows/none")

    async def _click(self, button):
        await button.hover()
        self.began = time.perf_counter()
        await button.dispatch_event("click")

    async def open(self, case):
        await self._page.goto("about:blank")
        self.began = time.perf_counter()
        await self._page.goto(f"{self._me.url}/console/", wait_until="commit")
        await self._shown(".rows .row")

    async def submit(self, case):
        await self._page.locator("[type=file]").set_input_files(case.file)
        await self._shown(".tray", "Uploaded")
        return await self._page.evaluate(
            """() => {
              const id = document.querySelector(".tray a").hash.split("/").at(-1);
              return document.querySelector(".tray button").click(), id;
            }"""
        )

    async def status(self, case):
        await self._shown(".heading", "In review", f"assets/{case.asset}")

    async def list(self, case):
        await self._shown(".rows .row", to="assets")

    async def search(self, case):
        await self._shown("main:has(.chip):not(:has(.row))", to=f"assets?search={NO_MATCH}")

    async def queue(self, case):
        await self._shown(".grid a", to="review")

    async def events(self, case):
        await self._shown(".trail li", to=f"assets/{case.asset}")

    async def findings(self, case):
        await self._shown("main:has(.mark) summary", "Labels", f"assets/{case.asset}")

    async def fleet(self, case):
        await self._shown(".hosts li", to="overview")

    async def flow_status(self, case):
        await self._shown(".graph .step", to=f"flows/{case.run}")

    async def _decide(self, asset, confirm):
        await self._shown(".grid a", to="review")
        await self._page.locator(f"li[data-id='{asset.id}'] input").check()
        async with self._page.expect_response("**/api/decisions"):
            await self._click(await confirm())

    async def approve(self, asset):
        async def confirm():
            return self._me.button("Approve")

        await self._decide(asset, confirm)

    async def reject(self, asset):
        async def confirm():
            await self._me.button("Reject").click()
            await self._page.get_by_role("radio").first.check()
            return self._page.get_by_role("dialog").get_by_role("button", name="Reject")

        await self._decide(asset, confirm)

    async def withdraw(self, asset):
        await self._shown(".heading", "Withdraw", f"assets/{asset.id}")
        await self._me.button("Withdraw").click()
        await self._click(self._page.get_by_role("dialog").get_by_role("button", name="Withdraw"))
        await self._shown(".heading", "Withdrawn")
