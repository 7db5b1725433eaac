"use strict";
{
  const ARRAYS = { f4: Float32Array, i1: Int8Array, u2: Uint16Array, i4: Int32Array };
  const unpack = (key, value) => {
    if (!value?.bdata && value?.bdata !== "") return value;
    const bytes = atob(value.bdata), buffer = new Uint8Array(bytes.length);
    for (let i = 0; i < bytes.length; i++) buffer[i] = bytes.charCodeAt(i);
    const array = new ARRAYS[value.dtype](buffer.buffer), [rows, width] = value.shape;
    if (width === undefined) return array;
    return Array.from({ length: rows }, (_, row) => array.subarray(row * width, (row + 1) * width));
  };
  const read = (element) => JSON.parse(element.textContent, unpack);
  const [shared, ...sources] = document.querySelectorAll('script[type="application/json"]');
  const { template, cloud } = read(shared);
  const plots = [...document.querySelectorAll(".chart")];
  const choice = (name) => document.querySelector(`select[name="${name}"]`)?.selectedIndex ?? 0;
  const isCloud = (plot) => plot.parentElement.dataset.when?.includes("colour");

  // As SampleCloud.at does in Python.
  const placeSamples = ({ data, layout }) => {
    for (const trace of data) {
      const pick = (values) => Array.from(trace.rows, (row) => values[row]);
      trace.text = pick(cloud.hover);
      for (const side of ["x", "y"]) trace[side] = pick(cloud.coordinates[choice(side)]);
    }
    for (const side of ["x", "y"]) layout[`${side}axis`] = { title: { text: cloud.titles[choice(side)] } };
  };

  const CONFIG = {
    displaylogo: false,
    // Listed, so that no release of Plotly adds a button that uploads the figure.
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg" },
  };
  const draw = (plot) => {
    const width = plot.clientWidth;
    const state = [width, ...(isCloud(plot) ? [choice("x"), choice("y")] : [])].join();
    if (!width || plot.dataset.drawn === state) return;
    const figure = read(sources[plots.indexOf(plot)]);
    if (isCloud(plot)) placeSamples(figure);
    Plotly.newPlot(plot, figure.data, { ...figure.layout, template, width }, CONFIG);
    plot.dataset.drawn = state;
  };

  // A figure is parsed and drawn only when it nears the screen.
  const near = new Set();
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](target);
      near.forEach(draw);
    },
    { rootMargin: "100px" },
  );
  plots.forEach((plot) => observer.observe(plot));

  document.addEventListener("change", () => {
    for (const block of document.querySelectorAll("[data-when]")) {
      block.hidden = Object.entries(JSON.parse(block.dataset.when)).some(([name, index]) => choice(name) !== index);
    }
    near.forEach(draw);
  });
  let resizing;
  addEventListener("resize", () => {
    clearTimeout(resizing);
    resizing = setTimeout(() => near.forEach(draw), 150);
  });
  addEventListener("beforeprint", () => {
    document.body.classList.add("printing");
    plots.forEach(draw);
  });
  addEventListener("afterprint", () => {
    document.body.classList.remove("printing");
    near.forEach(draw);
  });
}
