// The samples on the axes that the menus choose, the reference behind them, and the search.

const { cloud } = shared;
const MAX_FOUND = 100, MAX_LISTED = 5;
/** As shares of the plot. */
const LETTER_WIDTH = 0.018, LETTER_HEIGHT = 0.05;
/** Rows of the cloud. */
let found = [];

/** As `SampleCloud.at` does in Python. */
function placeSamples({ data, layout }) {
  const [x, y] = [choice("x"), choice("y")];
  for (const trace of data) {
    if (trace.rows) {
      const pick = (values) => Array.from(trace.rows, (row) => values[row]);
      Object.assign(trace, { x: pick(cloud.coordinates[x]), y: pick(cloud.coordinates[y]), text: pick(cloud.hover) });
    } else {
      const outlines = trace.groups.map((group) => outline(group, x, y));
      const tops = (side) => outlines.map((each) => each[side][each[1].indexOf(Math.max(...each[1]))]);
      [trace.x, trace.y] = trace.fill ? outlines[0] : [tops(0), tops(1)];
    }
  }
  layout.xaxis = { title: { text: cloud.titles[x] } };
  layout.yaxis = { title: { text: cloud.titles[y] } };
  for (const trace of data) if (trace.mode === "text") mergeCrowdedNames(trace, data);
}

/** As `Reference.outline` does in Python. */
function outline(group, x, y) {
  const { means, spreads, radius, nCorners } = cloud.reference, width = cloud.titles.length;
  const spread = (first, second) => spreads[group][first * width + second];
  const phase = Math.acos(Math.max(-1, Math.min(1, spread(x, y) / Math.sqrt(spread(x, x) * spread(y, y)))));
  const shape = Math.max(x, y) === width - 1 ? Math.sign : (wave) => wave;
  return [[x, 0], [y, phase]].map(([axis, shift]) =>
    Array.from({ length: nCorners + 1 }, (_, corner) => {
      const wave = shape(Math.cos((2 * Math.PI * (corner + 0.5)) / nCorners + shift));
      return means[group][axis] + radius * Math.sqrt(spread(axis, axis)) * wave;
    }),
  );
}

/** Of names that would lie on each other, the first stays and counts the others. Hovering gives each. */
function mergeCrowdedNames(names, traces) {
  const [width, height] = ["x", "y"].map((side) => {
    const values = traces.flatMap((trace) => trace[side]);
    return Math.max(...values) - Math.min(...values);
  });
  const { x, y, text } = names, nMerged = new Map();
  for (const i of text.keys()) {
    const isCrowded = (j) =>
      Math.abs(x[i] - x[j]) < LETTER_WIDTH * width * ((text[i].length + text[j].length) / 2 + 1) &&
      Math.abs(y[i] - y[j]) < LETTER_HEIGHT * height;
    const first = [...nMerged.keys()].find(isCrowded) ?? i;
    nMerged.set(first, (nMerged.get(first) ?? -1) + 1);
  }
  names.text = text.map((name, i) => (nMerged.get(i) ? `${name} +${nMerged.get(i)}` : nMerged.has(i) ? name : ""));
}

function markFound({ data, layout }, colour) {
  const [x, y] = ["x", "y"].map((side) => found.map((row) => cloud.coordinates[choice(side)][row]));
  const text = found.map((row) => cloud.hover[row]);
  const marker = { symbol: "circle-open", size: 18, color: colour, line: { width: 2.5 } };
  data.push({ x, y, text, marker, mode: "markers", showlegend: false, hovertemplate: "%{text}<extra></extra>" });
  if (found.length > MAX_LISTED) return;
  const look = { standoff: 10, ax: 30, ay: -34, arrowwidth: 1, arrowcolor: colour };
  layout.annotations = text
    .map((hover, i) => ({ ...look, x: x[i], y: y[i], text: hover.split("<br>")[0] }))
    .filter((label) => Number.isFinite(label.x + label.y));
}

/** Samples with that very ID; failing those, the samples whose description holds the text. */
function find(text) {
  if (!text) return [];
  const wanted = literal(text), rows = [...cloud.hover.keys()];
  const exact = rows.filter((row) => cloud.hover[row].split("<br>", 1)[0] === wanted);
  const holds = (row) => cloud.hover[row].replaceAll("<br>", "\n").toLowerCase().includes(wanted.toLowerCase());
  return exact.length ? exact : rows.filter(holds);
}

/** Sets `found`, and returns the lines that tell of it. */
function search(text) {
  const rows = find(text);
  found = rows.slice(0, MAX_FOUND);
  if (!text) return [];
  if (!rows.length) return [cloud.notFound];
  const lines = rows.slice(0, MAX_LISTED).map((row) => {
    const scores = ["x", "y"].map(choice).map((axis) => [cloud.names[axis], cloud.coordinates[axis][row]]);
    const place = scores.map(([name, score]) => `${name} = ${Number.isInteger(score) ? score : score.toPrecision(3)}`);
    const isPlaced = !Number.isNaN(cloud.coordinates[0][row]);
    return `${plainText(cloud.hover[row])}: ${isPlaced ? place.join(", ") : "not placed"}`;
  });
  return rows.length > MAX_LISTED ? [...lines, `${rows.length} match; ${found.length} are ringed.`] : lines;
}
