// The samples on the axes that the menus choose, the reference behind them, and the search.

const { cloud } = shared;
const MAX_FOUND = 100, MAX_LISTED = 5;
/** As shares of the plot. */
const LETTER_WIDTH = 0.02, LETTER_HEIGHT = 0.06;
/** Rows of the cloud. */
let found = [];

/** As `SampleCloud.at` does in Python. */
function placeSamples({ data, layout }) {
  const [x, y] = [choice("x"), choice("y")];
  for (const trace of data) {
    if (trace.rows) {
      const pick = (values) => Array.from(trace.rows, (row) => values[row]);
      Object.assign(trace, { x: pick(cloud.coordinates[x]), y: pick(cloud.coordinates[y]), text: pick(cloud.hover) });
    } else if (trace.fill) {
      [trace.x, trace.y] = outline(trace.groups[0], x, y);
    } else {
      placeNames(trace, trace.groups.map((group) => outline(group, x, y)));
    }
  }
  layout.xaxis = { title: { text: cloud.titles[x] } };
  layout.yaxis = { title: { text: cloud.titles[y] } };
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

/** Each goes above its outline, or else below. If both are taken, the name that is there counts it. */
function placeNames(trace, outlines) {
  const [width, height] = [0, 1].map((side) => {
    const values = outlines.flatMap((each) => each[side]);
    return Math.max(...values) - Math.min(...values);
  });
  const isInTheWay = (a) => (b) =>
    a.position === b.position &&
    Math.abs(a.x - b.x) < LETTER_WIDTH * width * ((a.name.length + b.name.length) / 2 + 1) &&
    Math.abs(a.y - b.y) < LETTER_HEIGHT * height;
  const labels = [];
  outlines.forEach(([xs, ys], group) => {
    const spots = [["top center", Math.max(...ys)], ["bottom center", Math.min(...ys)]].map(([position, y]) => ({
      position, y, x: xs[ys.indexOf(y)], name: trace.text[group], hover: [trace.hovertext[group]],
    }));
    const free = spots.find((spot) => !labels.some(isInTheWay(spot)));
    if (free) labels.push(free);
    else labels.find(isInTheWay(spots[0])).hover.push(trace.hovertext[group]);
  });
  Object.assign(trace, {
    x: labels.map(({ x }) => x),
    y: labels.map(({ y }) => y),
    textposition: labels.map(({ position }) => position),
    text: labels.map(({ name, hover }) => (hover.length > 1 ? `${name} +${hover.length - 1}` : name)),
    hovertext: labels.map(({ hover }) => hover.join("<br>")),
  });
}

function markFound({ data, layout }) {
  const { font: { color: colour }, paper_bgcolor: bgcolor } = layout.template.layout;
  const [x, y] = ["x", "y"].map((side) => found.map((row) => cloud.coordinates[choice(side)][row]));
  const text = found.map((row) => cloud.hover[row]);
  const marker = { symbol: "circle-open", size: 18, color: colour, line: { width: 2.5 } };
  data.push({ x, y, text, marker, mode: "markers", showlegend: false, hovertemplate: "%{text}<extra></extra>" });
  if (found.length > MAX_LISTED) return;
  const look = { standoff: 10, ax: 30, ay: -34, arrowwidth: 1, arrowcolor: colour, bgcolor };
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
