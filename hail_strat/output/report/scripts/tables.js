// A table that is too wide for the screen shows each row as a list of named values.

function fitTables() {
  const boxes = [...document.querySelectorAll(".table")];
  for (const box of boxes) box.classList.remove("stacked");
  for (const box of boxes.filter((each) => each.scrollWidth > each.clientWidth + 1)) {
    const names = Array.from(box.querySelectorAll("th"), (cell) => cell.textContent.trim());
    for (const cell of box.querySelectorAll("td")) cell.dataset.name = names[cell.cellIndex];
    box.classList.add("stacked");
  }
}
