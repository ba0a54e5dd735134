// A left-to-right layered layout, after Sugiyama. It reads keys and edges but no state, so a node
// stays put when it starts or ends. Twin of export/layout.py: whole numbers keep the two equal.

export const COLUMN = 132;
const NODE = { above: 24, below: 56, weight: 1 };
// Heavy, so that vertices give way and a long edge runs straight.
const LANE = { above: 8, below: 8, weight: 1000 };
const MARGIN = 8;
// Where an edge leaves a shape and where its arrow ends, from the shape's centre.
const OUT = 20;
const IN = 23;
const STRAIGHT = 24;

export function layOut({ vertices, edges }) {
  const forward = edges.filter((edge) => edge.kind !== "cycle");
  const slots = new Map();
  const columns = [];
  const addSlot = (key, column, room) => {
    const slot = { column, ...room, before: new Set(), after: new Set(), y: 0 };
    (columns[column] ??= []).push(slot);
    return slots.set(key, slot).get(key);
  };
  const depth = depths(vertices, forward);
  for (const { key } of vertices) addSlot(key, depth.get(key), NODE);

  // A long edge takes a lane in each column that it passes, shared with the rest of its fan.
  const routes = new Map();
  for (const { key, from, to, kind } of forward) {
    const fan = kind === "result" || kind === "answer" ? `into ${to}` : `from ${from}`;
    const route = [slots.get(from)];
    for (let column = depth.get(from) + 1; column < depth.get(to); column++) {
      route.push(slots.get(`${fan} ${column}`) ?? addSlot(`${fan} ${column}`, column, LANE));
    }
    route.push(slots.get(to));
    route.slice(1).forEach((slot, index) => {
      slot.before.add(route[index]);
      route[index].after.add(slot);
    });
    routes.set(key, route);
  }

  untangle(columns);
  const height = align(columns);
  const point = (slot) => ({ x: slot.column * COLUMN + COLUMN / 2, y: slot.y });
  const at = new Map(vertices.map(({ key }) => [key, point(slots.get(key))]));
  const path = ({ key, from, to }) =>
    routes.has(key) ? curve(routes.get(key).map(point)) : loop(at.get(from), at.get(to));
  const paths = new Map(edges.map((edge) => [edge.key, path(edge)]));
  return { at, paths, width: columns.length * COLUMN, height };
}

/** The length of the longest chain of edges that leads to each vertex. */
function depths(vertices, edges) {
  const depth = new Map(vertices.map(({ key }) => [key, 0]));
  const waiting = new Map(depth);
  const targets = new Map(vertices.map(({ key }) => [key, []]));
  for (const { from, to } of edges) {
    targets.get(from).push(to);
    waiting.set(to, waiting.get(to) + 1);
  }
  const ready = [...waiting.keys()].filter((key) => !waiting.get(key));
  for (const key of ready) {
    for (const to of targets.get(key)) {
      depth.set(to, Math.max(depth.get(to), depth.get(key) + 1));
      waiting.set(to, waiting.get(to) - 1);
      if (!waiting.get(to)) ready.push(to);
    }
  }
  return depth;
}

/** Visits each column with the side that it should follow: rightwards, back, and so on. */
function sweep(columns, visit) {
  for (const side of ["before", "after", "before", "after", "before"]) {
    for (const column of side === "before" ? columns : [...columns].reverse()) visit(column, side);
  }
}

function mean(slots, otherwise) {
  let sum = 0;
  for (const slot of slots) sum += slot.y;
  return slots.size ? sum / slots.size : otherwise;
}

/** Orders each column by where its neighbours are, which removes most crossings. */
function untangle(columns) {
  const rank = (column) => column.forEach((slot, index) => (slot.y = 2 * index - column.length));
  columns.forEach(rank);
  sweep(columns, (column, side) => {
    for (const slot of column) slot.y = mean(slot[side], slot.y);
    rank(column.sort((one, other) => one.y - other.y));
  });
}

/** Moves each slot level with its neighbours, and returns the height of it all. */
function align(columns) {
  sweep(columns, (column, side) => pack(column, (slot) => Math.floor(mean(slot[side], slot.y))));
  const top = Math.min(...columns.map((column) => column[0].y - column[0].above)) - MARGIN;
  for (const slot of columns.flat()) slot.y -= top;
  return Math.max(...columns.map((column) => column.at(-1).y + column.at(-1).below));
}

/** Slots that would overlap form a block, which sits at the mean of their wishes. */
function pack(column, wish) {
  const level = ({ sum, weight }) => Math.floor(sum / weight + 0.5);
  const blocks = [];
  let offset = 0;
  for (const slot of column) {
    offset += slot.above;
    const block = { sum: (wish(slot) - offset) * slot.weight, weight: slot.weight, size: 1 };
    while (blocks.length && level(blocks.at(-1)) > level(block)) {
      const { sum, weight, size } = blocks.pop();
      block.weight += weight;
      block.sum += sum;
      block.size += size;
    }
    blocks.push(block);
    slot.y = offset;
    offset += slot.below;
  }
  const shifts = blocks.flatMap((block) => Array(block.size).fill(level(block)));
  column.forEach((slot, index) => (slot.y += shifts[index]));
}

function curve(points) {
  const bends = points.slice(1).map(({ x, y }, index) => {
    const [from, middle] = [points[index], x - COLUMN / 2];
    if (y === from.y && index > 0 && index < points.length - 2) return ""; // straight along a lane
    return `H${from.x + STRAIGHT}C${middle + 8} ${from.y} ${middle - 8} ${y} ${x - STRAIGHT - 6} ${y}`;
  });
  return `M${points[0].x + OUT} ${points[0].y}${bends.join("")}H${points.at(-1).x - IN}`;
}

/** The edge that closes a cycle arcs back over the top. */
function loop(from, to) {
  const top = Math.min(from.y, to.y) - 36;
  return `M${from.x + 10} ${from.y - 12}C${from.x + 30} ${top} ${to.x - 30} ${top} ${to.x - 12} ${to.y - 14}`;
}
