// A legend of buttons. Plotly's own takes no keys, and takes its room from the plot.

const SHAPES = {
  circle: "M5,0A5,5 0 1,1 -5,0A5,5 0 1,1 5,0Z",
  square: "M-4.5,-4.5h9v9h-9Z",
  diamond: "M0,-6L6,0L0,6L-6,0Z",
  "triangle-up": "M0,-5L6,5H-6Z",
  "triangle-down": "M0,5L6,-5H-6Z",
  cross: "M-2,-6h4v4h4v4h-4v4h-4v-4h-4v-4h4Z",
  x: "M0,-3l3,-3l3,3l-3,3l3,3l-3,3l-3,-3l-3,3l-3,-3l3,-3l-3,-3l3,-3Z",
  star: "M0,-6L1.6,-2H6L2.5,1L3.7,5.5L0,3L-3.7,5.5L-2.5,1L-6,-2H-1.6Z",
  outline: "M6,0A6,4 0 1,1 -6,0A6,4 0 1,1 6,0Z",
};

/** Traces with one key are hidden together. */
const legendKey = (trace, index) => trace.legendgroup ?? `trace ${index}`;

function paintSwatch(path, { type, fill, marker = {}, line }) {
  const symbol = fill ? "outline-open" : (marker.symbol ?? (type === "bar" ? "square" : "circle"));
  const colour = marker.color ?? line.color;
  path.setAttribute("d", SHAPES[symbol.replace("-open", "")]);
  path.setAttribute("fill", symbol.endsWith("-open") ? "none" : colour);
  path.setAttribute("stroke", marker.line?.color ?? colour);
}

class Legend {
  hidden = new Set();
  #buttons = new Map();

  constructor(element, onChange) {
    Object.assign(this, { element, onChange });
  }

  /** The buttons are made once, so that the one in use keeps the focus. */
  show(traces) {
    const entries = traces
      .map((trace, index) => [legendKey(trace, index), trace])
      .filter(([, trace]) => trace.showlegend !== false && trace.x?.length !== 0)
      .sort(([, a], [, b]) => (a.legendrank ?? 1000) - (b.legendrank ?? 1000));
    for (const [key, trace] of entries) {
      const button = this.#buttons.get(key) ?? this.#add(key, trace.name);
      paintSwatch(button.querySelector("path"), trace);
      button.setAttribute("aria-pressed", !this.hidden.has(key));
    }
  }

  #add(key, name) {
    const button = document.getElementById("legend-entry").content.firstElementChild.cloneNode(true);
    button.append(plainText(name));
    button.addEventListener("click", (event) => {
      if (event.shiftKey || event.detail === 2) this.#isolate(key);
      else if (!this.hidden.delete(key)) this.hidden.add(key);
      this.onChange();
    });
    this.#buttons.set(key, button);
    return this.element.appendChild(button);
  }

  /** An entry that was already alone brings the others back. */
  #isolate(key) {
    const others = [...this.#buttons.keys()].filter((other) => other !== key);
    this.hidden = new Set(others.every((other) => this.hidden.has(other)) ? [] : others);
  }
}
