// What the page ships, and what its menus stand at.

const ARRAYS = { f4: Float32Array, i1: Int8Array, u2: Uint16Array, i4: Int32Array };

function unpack(value) {
  if (typeof value?.bdata !== "string") return value;
  const bytes = atob(value.bdata), buffer = new Uint8Array(bytes.length);
  for (let i = 0; i < bytes.length; i++) buffer[i] = bytes.charCodeAt(i);
  const array = new ARRAYS[value.dtype](buffer.buffer), [rows, width] = value.shape;
  if (width === undefined) return array;
  return Array.from({ length: rows }, (_, row) => array.subarray(row * width, (row + 1) * width));
}

/** `palette` gives the colour to put in the place of each. */
function parse(json, palette = {}) {
  const recolour = (value) =>
    Array.isArray(value) ? value.map(recolour) : typeof value === "string" ? (palette[value] ?? value) : value;
  return JSON.parse(json, (key, value) => (key.includes("color") ? recolour(unpack(value)) : unpack(value)));
}

const [sharedSource, ...figureSources] = document.querySelectorAll('script[type="application/json"]');
const shared = parse(sharedSource.textContent);

const choice = (name) => document.querySelector(`select[name="${name}"]`)?.selectedIndex ?? 0;

/** As `literal` does in Python. */
function literal(text) {
  const letters = [...text], half = shared.maxName / 2;
  if (letters.length > shared.maxName) letters.splice(half, letters.length - 2 * half + 1, "…");
  const entities = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "%": "&#37;", $: "&#36;" };
  return letters.map((letter) => entities[letter] ?? letter).join("");
}

/** The text that Plotly would show for a label. A parsed document loads and runs nothing. */
const plainText = (label) =>
  new DOMParser().parseFromString(label.replaceAll("<br>", ", "), "text/html").body.textContent;
