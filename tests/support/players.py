"""hls.js and Shaka Player in headless Chromium."""

import shutil
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from playwright.async_api import async_playwright

from rushes.storage.headers import content_type
from tests.support.servers import web_server
from tests.support.tools import need

MODULES = Path(__file__).parents[2] / "node_modules"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@asynccontextmanager
async def chromium():
    path = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=_QUIET)
        try:
            yield browser
        finally:
            await browser.close()


@asynccontextmanager
async def player_page(browser, folder):
    """A page with both players and `players.js`, from a server that also serves the folder."""
    need(MODULES.exists(), "the players, which `make test` installs with npm")

    async def handler(request):
        if request.path in ("/", "/favicon.ico"):
            return web.Response(text="<video muted width=640></video>", content_type="text/html")
        return web.FileResponse(folder / request.path[1:], headers={"Content-Type": content_type(request.path)})

    async with web_server(handler) as url:
        page = await browser.new_page()
        await page.goto(url)
        for script in (MODULES / "hls.js/dist/hls.min.js", MODULES / "shaka-player/dist/shaka-player.compiled.js"):
            await page.add_script_tag(path=script)
        await page.add_script_tag(path=Path(__file__).with_name("players.js"))
        try:
            yield page
        finally:
            await page.close()
