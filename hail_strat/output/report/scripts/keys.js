// Arrow keys step through a plot's points, and show what the mouse would.

const STEPS = { ArrowRight: ["x", 1], ArrowLeft: ["x", -1], ArrowUp: ["y", 1], ArrowDown: ["y", -1] };
/** Plotly holds a hover label back for up to 50 ms. */
const HOVER_DELAY = 80;

function describedPoints(plot) {
  return plot.data.flatMap((trace, curveNumber) => {
    if (trace.visible === false || !trace.hovertemplate || !trace.y) return [];
    const subplot = (trace.xaxis ?? "x") + (trace.yaxis ?? "y");
    // Bars without an x stand at 0, 1, 2...
    const xs = trace.x ?? [...trace.y.keys()];
    return Array.from(trace.y, (y, pointNumber) => ({ curveNumber, pointNumber, subplot, y, x: xs[pointNumber] }));
  });
}

function stepWithKeys(plot, readout) {
  let current;
  const leave = () => {
    current = undefined;
    readout.textContent = "";
    if (plot.data) Plotly.Fx.unhover(plot);
  };
  plot.addEventListener("blur", leave);
  plot.addEventListener("keydown", (event) => {
    if (event.key === "Escape") leave();
    if (!STEPS[event.key] || event.altKey || !plot.data) return;
    const [side, sign] = STEPS[event.key];
    const points = describedPoints(plot).filter((point) => Number.isFinite(point.x + point.y));
    if (!points.length) return;
    event.preventDefault();
    points.sort((a, b) => a.subplot.localeCompare(b.subplot) || sign * (a[side] - b[side]));
    const at = points.findIndex((p) => p.curveNumber === current?.curveNumber && p.pointNumber === current.pointNumber);
    current = points[(at + (event.shiftKey ? Math.ceil(points.length / 20) : 1)) % points.length];
    const { curveNumber, pointNumber, subplot } = current;
    Plotly.Fx.hover(plot, [{ curveNumber, pointNumber }], subplot);
    setTimeout(() => {
      const label = plot.querySelector(".hovertext .nums")?.dataset.unformatted;
      if (current) readout.textContent = label ? plainText(label) : "Outside the zoomed range";
    }, HOVER_DELAY);
  });
}
