// The list of grafts, and the choice of which one to draw.

import { ask, choice, choose } from "./connection.js";
import { find, html, paintEmpty, show } from "./dom.js";
import { drawEarned, drawLanes } from "./figure.js";
import { count, counted, number, signed } from "./format.js";

const list = find("#grafts");
let grafts = [];
// The graft on show or on its way. It stays on show after the table has dropped it.
let wanted = null;

list.onclick = ({ target }) => {
  const button = target.closest("button");
  if (button) choose({ table: list.dataset.table, graft: button.value });
};

export function clearExplorer(text) {
  [grafts, wanted] = [[], null];
  show(list);
  showNothing(text);
}

function showNothing(text) {
  show(find("#caption"));
  find("#earned").hidden = true;
  paintEmpty(find("#lanes"), text);
}

export function showGrafts(stats, leading) {
  list.dataset.table = stats.name;
  if (!leading.length && !choice().graft) {
    const reason = stats.grafts_made
      ? "No graft is stored just now. Grafts go with their source episodes, and at a purge."
      : "No grafts yet. One is made when two episodes pass within epsilon of each other.";
    return clearExplorer(stats.grafting ? reason : "Grafting is off for this table.");
  }
  grafts = leading;
  return drawChosenGraft();
}

/** Draws the user's choice, or else the first of the list. */
async function drawChosenGraft() {
  const id = choice().graft ?? String(grafts[0].id);
  const focused = list.querySelector(":focus")?.value;
  show(list, ...grafts.map((graft) => row(graft, id)));
  list.querySelector(`[value="${focused}"]`)?.focus({ preventScroll: true });
  if (wanted?.id === id) return;
  const request = (wanted = { id });
  try {
    const drawing = await ask("tables", list.dataset.table, "grafts", id);
    if (wanted === request) draw(drawing);
  } catch (error) {
    if (wanted !== request) return;
    wanted = null;
    showNothing(error.message);
  }
}

function row({ id, gain, worst_seam }, chosen) {
  return html(
    "button",
    { value: id, "aria-pressed": String(id) === chosen },
    html("span", {}, count(id)),
    html("span", {}, number(worst_seam)),
    html("span", { class: gain > 0 ? "gained" : "" }, signed(gain)),
  );
}

function draw(drawing) {
  const { id, gain, segments, sources, epsilon } = drawing.graft;
  show(
    find("#caption"),
    html("strong", {}, `Graft ${count(id)} earns ${number(Math.abs(gain))} ${gain < 0 ? "less" : "more"} than episode ${count(sources[0].id)}`),
    ` · ${counted(segments.length - 1, "seam")}, made under epsilon ${number(epsilon)}`,
    segments.length > drawing.drawn_segments ? ` · the first ${drawing.drawn_segments} segments are drawn` : "",
  );
  find("#earned").hidden = false;
  drawLanes(find("#lanes"), drawing);
  drawEarned(find("#earned"), drawing);
}
