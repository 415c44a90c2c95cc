"""A person at the console, in a browser profile of their own."""

from dataclasses import dataclass, field

from playwright.async_api import Page, expect

from tests.support.players import MODULES
from tests.support.stack import eventually
from tests.support.tools import need

expect.set_options(timeout=20_000)

_DROP = """async ([name, data]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
# The number that `clips.numbered` drew on the frame now shown.
_FRAME = """() => {
  const pen = new OffscreenCanvas(320, 180).getContext("2d"), video = document.querySelector("video");
  pen.drawImage(video, 0, 0, 320, 180);
  const bits = [...Array(16).keys()].map((bit) => (pen.getImageData(bit * 20 + 10, 90, 1, 1).data[0] > 128) << bit);
  return video.seeking ? null : bits.reduce((a, b) => a + b);
}"""
_PITCH = """async () => {
  if (!window.ear) {
    const context = new AudioContext();
    window.ear = new AnalyserNode(context, { fftSize: 4096, smoothingTimeConstant: 0 });
    context.createMediaElementSource(document.querySelector("video")).connect(ear).connect(context.destination);
  }
  const levels = new Float32Array(ear.frequencyBinCount);
  ear.getFloatFrequencyData(levels);
  return (levels.indexOf(Math.max(...levels)) * ear.context.sampleRate) / ear.fftSize;
}"""


@dataclass
class Visitor:
    page: Page
    url: str
    errors: list[str] = field(default_factory=list)

    def __post_init__(self):
        self.page.on(
            "console", lambda said: said.type == "error" and self.errors.append(f"{said.text} {said.location}")
        )
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        self.page.on("request", self._stays_home)

    def _stays_home(self, request):
        if not request.url.removeprefix("blob:").startswith((self.url, "data:")):
            self.errors.append(f"a request to {request.url}")

    async def sign_in(self, token, to=""):
        await self.page.goto(f"{self.url}/console/#/{to}")
        await self.page.get_by_label("API key").fill(token)
        await self.press("Enter")
        await expect(self.button("Sign out")).to_be_visible()

    async def go(self, to):
        await self.page.goto(f"{self.url}/console/#/{to}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    async def sees(self, text, within="body"):
        await expect(self.page.locator(within)).to_contain_text(text)

    async def press(self, *keys):
        for key in keys:
            await self.page.keyboard.press(key)

    async def reviews(self, title):
        """Until this item is on the screen and can be approved."""
        await expect(self.page.locator("h1")).to_have_text(title)
        await expect(self.button("Approve")).to_be_enabled()

    async def drop(self, name, base64):
        await self.page.evaluate(_DROP, [name, base64])

    async def media(self, test):
        await eventually(
            lambda: self.page.evaluate(f"(m => m && ({test}))(document.querySelector('video, audio'))"), 20
        )

    async def shows_frame(self, number):
        async def shown():
            return await self.page.evaluate(_FRAME) == number

        await eventually(shown, 20)

    async def hears(self, pitch):
        async def heard():
            return abs(await self.page.evaluate(_PITCH) - pitch) < 20

        await eventually(heard, 20)

    async def check_access(self):
        """No serious or critical finding of axe, and nothing wider than the screen."""
        axe = MODULES / "axe-core/axe.min.js"
        need(axe.exists(), "axe-core, which `make test` installs with npm")
        if not await self.page.evaluate("Boolean(window.axe)"):
            await self.page.evaluate(axe.read_text())
        found = await self.page.evaluate(
            "axe.run({ preload: false, resultTypes: ['violations'] }).then(r => r.violations)"
        )
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not serious, [(node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]]
        assert await self.page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
