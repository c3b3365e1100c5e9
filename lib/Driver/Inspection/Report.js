"use strict";

const getNodes = (element) => element.dataset.nodes.split("\n").filter(Boolean);

function centre(pane, element) {
  const outer = pane.getBoundingClientRect(), inner = element.getBoundingClientRect();
  pane.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, inner.y + inner.height / 2 - outer.y - outer.height / 2);
}

// Marks all that shares a source node with the chosen element.
function mark(chosen) {
  const wanted = new Set(getNodes(chosen));
  for (const element of document.querySelectorAll("[data-nodes]"))
    element.classList.toggle("marked", element === chosen || getNodes(element).some((node) => wanted.has(node)));
  for (const pane of document.querySelectorAll(".pane")) {
    const first = pane.querySelector(".marked");
    if (first && !pane.contains(chosen)) centre(pane, first);
  }
}

// The largest number comes first, and a second click turns the order around.
function sort(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.classList.toggle("descending") ? -1 : 1;
  const compare = (a, b) => ("value" in a.dataset ? a.dataset.value - b.dataset.value : b.textContent.localeCompare(a.textContent));
  for (const row of [...body.rows].sort((a, b) => sign * compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])))
    body.append(row);
}

document.addEventListener("click", ({ target }) => {
  const chosen = target.closest("[data-nodes]"), heading = target.closest(".sortable th");
  if (chosen) mark(chosen);
  if (heading) sort(heading);
});

// Keeps the middle of the pane where it is.
function zoom(pane, scale) {
  const x = (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth;
  const y = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight;
  for (const svg of pane.querySelectorAll("svg")) svg.style.width = svg.viewBox.baseVal.width * scale + "px";
  pane.scrollTo(x * pane.scrollWidth - pane.clientWidth / 2, y * pane.scrollHeight - pane.clientHeight / 2);
}

// A drawing starts at its top box, and as small as fits and can still be read.
for (const pane of document.querySelectorAll(".pane")) {
  const first = pane.querySelector("svg");
  const slider = Object.assign(document.createElement("input"), { type: "range", min: 0.1, max: 1.5, step: 0.01 });
  slider.value = Math.min(1, Math.max(0.7, (pane.clientWidth - 10) / first.viewBox.baseVal.width));
  slider.oninput = () => zoom(pane, slider.value);
  pane.previousElementSibling.appendChild(document.createElement("label")).append("Zoom ", slider);
  zoom(pane, slider.value);
  const boxes = [...first.querySelectorAll("[data-nodes]")];
  const top = (box) => box.getBoundingClientRect().top;
  if (boxes.length) centre(pane, boxes.reduce((a, b) => (top(b) < top(a) ? b : a)));
  pane.scrollTop = 0;
}
