// Placing a flow's steps in rows, each below all that it waits for.

export const [WIDTH, HEIGHT] = [180, 58];
const [GAP, LANE, DROP] = [16, 12, 40];

/** A step that waits for A and for B, which waits for A, needs no line from A. */
function direct(steps) {
  const after = new Map(steps.map((step) => [step.name, step.after]));
  const above = new Map();
  const ancestors = (name) =>
    above.get(name) ?? above.set(name, new Set(after.get(name).flatMap((each) => [each, ...ancestors(each)]))).get(name);
  const needed = (names) => names.filter((name) => !names.some((other) => ancestors(other).has(name)));
  return new Map([...after].map(([name, names]) => [name, needed(names)]));
}

/** A line that passes a row has a narrow slot in it, and so never runs behind a step. */
function slotsOf(parents) {
  const [slots, rows, lines] = [new Map(), [], []];
  const add = (slot) => ((rows[slot.row] ??= []).push(slot), slot);
  function place(name) {
    if (slots.has(name)) return slots.get(name);
    const starts = parents.get(name).map(place);
    const slot = add({ name, row: Math.max(-1, ...starts.map(({ row }) => row)) + 1, width: WIDTH, over: [] });
    for (const start of starts) {
      const way = [start];
      for (let row = start.row + 1; row < slot.row; row++) way.push(add({ row, width: LANE, over: [way.at(-1)] }));
      slot.over.push(way.at(-1));
      lines.push([...way, slot]);
    }
    return slots.set(name, slot).get(name);
  }
  [...parents.keys()].forEach(place);
  return { slots, rows, lines };
}

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / (numbers.length || 1);

/** Each slot wants to be under those over it. Neighbours that would overlap move as one block. */
function spread(row) {
  for (const slot of row) slot.wish = mean(slot.over.map(({ x }) => x));
  const blocks = [];
  for (const slot of row.toSorted((a, b) => a.wish - b.wish)) {
    let block = [slot];
    for (;;) {
      let edge = 0;
      const offsets = block.map(({ width }) => (edge += width + GAP) - (width + GAP) / 2);
      const left = mean(block.map(({ wish }, index) => wish - offsets[index]));
      block.forEach((each, index) => (each.x = left + offsets[index]));
      const before = blocks.at(-1)?.at(-1);
      if (!before || before.x + (before.width + GAP) / 2 <= left) break;
      block = [...blocks.pop(), ...block];
    }
    blocks.push(block);
  }
}

export function layOut(steps) {
  const { slots, rows, lines } = slotsOf(direct(steps));
  rows.forEach(spread);
  const all = rows.flat();
  const left = Math.min(...all.map(({ x, width }) => x - width / 2));
  for (const slot of all) Object.assign(slot, { x: slot.x - left, y: slot.row * (HEIGHT + DROP) });
  const curve = (from, to) => `V${from.y + HEIGHT}c0 ${DROP * 0.6} ${to.x - from.x} ${DROP * 0.4} ${to.x - from.x} ${DROP}`;
  return {
    slots,
    width: Math.max(...all.map(({ x, width }) => x + width / 2)),
    height: rows.length * (HEIGHT + DROP) - DROP,
    lines: lines.map((way) => ({
      from: way[0].name,
      to: way.at(-1).name,
      path: `M${way[0].x} ${way[0].y + HEIGHT}${way
        .slice(1)
        .map((slot, index) => curve(way[index], slot))
        .join("")}`,
    })),
  };
}
