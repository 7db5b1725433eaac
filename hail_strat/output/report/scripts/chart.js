// One figure: how it is drawn on the page, and saved.

const CONFIG = { displayModeBar: false, showTips: false, showAxisRangeEntryBoxes: false };
/** In pixels. */
const NARROW = 520, TICK_ROOM = 15, SAVED_WIDTH = 720, SAVED_WIDE_WIDTH = 1100, TITLE_HEIGHT = 36;

/** Upright names of chromosomes would run together. */
function dropCrowdedTicks(axis, width) {
  if (axis?.tickangle !== 0) return;
  let last = -Infinity;
  axis.ticktext = axis.ticktext.map((name, i) => {
    if ((axis.tickvals[i] - last) * width < TICK_ROOM) return "";
    last = axis.tickvals[i];
    return name;
  });
}

class Chart {
  constructor(plot, source) {
    const block = plot.closest("figure");
    Object.assign(this, { plot, source, block, isCloud: "colour" in JSON.parse(block.dataset.when ?? "{}") });
    this.legend = new Legend(block.querySelector(".legend-buttons"), () => this.draw());
    stepWithKeys(plot, block.querySelector("output"));
    // Plotly would take a swipe for a drag. A tap still reaches it, as a move of the mouse.
    plot.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
    for (const button of block.querySelectorAll("[data-format]")) {
      button.addEventListener("click", () => this.save(button.dataset.format));
    }
  }

  get axes() {
    return this.isCloud ? [choice("x"), choice("y")] : [];
  }

  figure(palette) {
    const figure = parse(this.source.textContent, palette);
    figure.layout.template = parse(JSON.stringify(shared.template), palette);
    if (this.isCloud) placeSamples(figure);
    figure.data.forEach((trace, index) => (trace.visible = !this.legend.hidden.has(legendKey(trace, index))));
    if (this.isCloud && found.length) markFound(figure);
    return figure;
  }

  draw() {
    const { plot, axes, legend } = this, width = plot.clientWidth, isDark = isDarkNow();
    const state = JSON.stringify([width, isDark, axes, [...legend.hidden], this.isCloud && found]);
    if (!width || plot.dataset.drawn === state) return;
    const { data, layout } = this.figure(isDark ? shared.darkPalette : {});
    if (layout.showlegend) legend.show(data);
    const narrow = (width < NARROW && layout.meta?.narrow) || {};
    for (const [axis, changes] of Object.entries(narrow)) Object.assign(layout[axis], changes);
    dropCrowdedTicks(layout.xaxis, width - 70);
    // The reader's zoom lasts as long as `uirevision` does.
    const onPage = { width, height: plot.clientHeight, showlegend: false, uirevision: `axes ${axes}` };
    Plotly.react(plot, data, { ...layout, ...onPage }, CONFIG);
    plot.dataset.drawn = state;
  }

  /** As it stands, but on white, with a title and a legend, and at one size whatever the screen. */
  save(format) {
    this.draw();
    const { data, layout, title, file } = this.figure({});
    for (const [name, axis] of Object.entries(this.plot.layout)) {
      if (axis?.autorange === false) Object.assign(layout[name], { range: axis.range, autorange: false });
    }
    layout.title = { text: title, font: { size: 14 }, x: 0.01, y: 1, yanchor: "top", pad: { t: 12 } };
    layout.margin = { ...layout.margin, t: 24 + TITLE_HEIGHT };
    const filename = [file, ...this.axes.map((axis) => cloud.names[axis].replace(" ", "_"))].join("_");
    const width = this.block.matches(".wide") ? SAVED_WIDE_WIDTH : SAVED_WIDTH;
    const height = layout.height + TITLE_HEIGHT, scale = format === "png" ? 3 : 1;
    Plotly.downloadImage({ data, layout }, { format, filename, width, height, scale });
  }
}
