import asyncio

import pytest

from workflows.window import Window


class Doubling(Window):
    """A strict window sets no timer, so it runs without Temporal."""

    def __init__(self, width, seen):
        super().__init__(width, strict=True, batch=50)
        self.seen = seen

    async def run_item(self, item):
        self.seen["now"] += 1
        self.seen["most"] = max(self.seen["most"], self.seen["now"])
        try:
            for _ in range(1 + item % 7):
                await asyncio.sleep(0)
            if item == self.seen.get("bad"):
                raise ValueError(item)
            return 2 * item
        finally:
            self.seen["now"] -= 1

    async def run_child(self, items, width):
        assert len(items) <= 50
        return await Doubling(width, self.seen).run(items)


@pytest.mark.parametrize(("count", "width"), [(0, 3), (50, 4), (51, 1), (1000, 7), (1000, 33), (5000, 200)])
async def test_a_strict_window_fills_its_width_and_keeps_the_order(count, width):
    seen = {"now": 0, "most": 0}
    assert await Doubling(width, seen).run(range(count)) == [2 * item for item in range(count)]
    assert seen["most"] == min(width, count)


async def test_a_failure_leaves_nothing_running():
    seen = {"now": 0, "most": 0, "bad": 321}
    with pytest.raises(ValueError, match="321"):
        await Doubling(20, seen).run(range(1000))
    assert seen["now"] == 0
