// A table that is too wide for the screen shows each row as a list of named values.

function fitTables() {
  // Only those that are new on the screen, or have a new width: measuring loses the reader's place in one.
  const width = String(document.querySelector("main").clientWidth);
  const boxes = [...document.querySelectorAll(".table")].filter((box) => box.clientWidth && box.dataset.fitted !== width);
  for (const box of boxes) {
    box.classList.remove("stacked");
    box.dataset.fitted = width;
  }
  for (const box of boxes.filter((each) => each.scrollWidth > each.clientWidth + 1)) {
    const names = Array.from(box.querySelectorAll("th"), (cell) => cell.textContent.trim());
    for (const cell of box.querySelectorAll("td")) cell.dataset.name = names[cell.cellIndex];
    box.classList.add("stacked");
  }
}
