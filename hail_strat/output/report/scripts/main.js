// Ties the page's controls to its figures.

const plots = [...document.querySelectorAll(".chart")];
const charts = new Map(plots.map((plot, index) => [plot, new Chart(plot, figureSources[index])]));

// A figure is parsed and drawn only when it nears the screen.
const near = new Set();
const drawNear = () => near.forEach((chart) => chart.draw());
const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](charts.get(target));
    drawNear();
  },
  { rootMargin: "100px" },
);
plots.forEach((plot) => observer.observe(plot));

const searchBox = document.querySelector('input[type="search"]');

function refresh() {
  for (const part of document.querySelectorAll("[data-when]")) {
    part.hidden = Object.entries(JSON.parse(part.dataset.when)).some(([name, index]) => choice(name) !== index);
  }
  if (searchBox) document.getElementById("found").textContent = search(searchBox.value.trim()).join("\n");
  fitTables();
  drawNear();
}

function afterPause(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 150);
  };
}

document.addEventListener("change", refresh);
searchBox?.addEventListener("input", afterPause(refresh));
addEventListener("resize", afterPause(refresh));
addEventListener("beforeprint", () => {
  document.body.classList.add("printing");
  fitTables();
  charts.forEach((chart) => chart.draw());
});
addEventListener("afterprint", () => {
  document.body.classList.remove("printing");
  refresh();
});
watchTheme(refresh);
