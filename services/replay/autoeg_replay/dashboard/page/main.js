// The polling loop, and what the page shows when there is nothing to show.

import { Refusal, ask, choice, choose } from "./connection.js";
import { find, html, show } from "./dom.js";
import { clearExplorer, showGrafts } from "./explorer.js";
import { ago } from "./format.js";
import { showReturns, showStatus } from "./panels.js";

const POLL_MS = 1000;
// A query that scans the table waits this many times its own duration, so it takes little of replay's time.
const SCAN_REST = 25;
const LONGEST_REST_MS = 5000;

const main = find("main");
let scans = {};
let shownTable = null;
let lastAnswer = null;
let round = 0;
let timer;

/** Runs `work` only if `version` has changed since the last time, and not too often unless `urgent` has. */
async function scan(name, version, work, urgent = "") {
  const [last, began] = [scans[name], performance.now()];
  if (last?.urgent === urgent && (last.version === version || began < last.due)) return;
  await work();
  const now = performance.now();
  scans[name] = { version, urgent, due: now + Math.min(SCAN_REST * (now - began), LONGEST_REST_MS) };
}

function showConnection(state, word, alert = "") {
  find("#connection").dataset.state = state;
  show(find("#connection"), word);
  show(find("#alert"), alert);
  find("#alert").hidden = !alert;
  main.classList.toggle("stale", Boolean(alert));
}

async function refresh(get) {
  const names = await get("tables");
  const name = choice().table ?? names.find((name) => name === shownTable?.name) ?? names[0];
  const options = [...new Set(name ? [...names, name] : [])];
  show(find("#tables"), ...options.map((option) => html("option", { value: option }, option)));
  Object.assign(find("#tables"), { value: name, hidden: !name });
  find("#welcome").hidden = Boolean(name);
  document.title = name ? `${name} · AutoEG` : "AutoEG";
  if (name !== shownTable?.name) {
    main.hidden = true;
    show(find("#summary"));
  }
  if (!name) return;

  const status = await get("tables", name);
  const { stats } = status;
  if (stats.table_id !== shownTable?.table_id) {
    scans = {};
    showReturns({ episodes: 0, step: [], mean: [] });
    clearExplorer("Loading…");
  }
  shownTable = stats;
  main.hidden = false;
  showStatus(status);
  await scan("returns", `${stats.episodes_finished} ${stats.episodes}`, async () =>
    showReturns(await get("tables", name, "returns")),
  );
  const order = find("#order").value;
  // The list holds still under the pointer, so that a click lands on the graft that was aimed at.
  const version = (find("#grafts:hover") && scans.grafts?.version) || `${stats.grafts_made} ${stats.grafts} ${stats.grafting}`;
  const listGrafts = async () => showGrafts(stats, await get("tables", name, "grafts", { order }));
  await scan("grafts", version, listGrafts, `${order} ${choice().graft}`);
}

async function poll() {
  clearTimeout(timer);
  if (document.hidden) return;
  const mine = ++round;
  // An answer that a later round has overtaken may be about another table.
  const get = async (...parts) => {
    const answer = await ask(...parts);
    if (mine !== round) throw new Error("overtaken");
    return answer;
  };
  try {
    await refresh(get);
    lastAnswer = Date.now();
    showConnection("working", "Live");
  } catch (error) {
    if (mine === round) showFailure(error);
  }
  if (mine === round) timer = setTimeout(poll, POLL_MS);
}

function showFailure(error) {
  const age = lastAnswer && !main.hidden ? ` These numbers are from ${ago((Date.now() - lastAnswer) / 1000)}.` : "";
  find("#welcome").hidden = true;
  if (!(error instanceof Refusal)) {
    showConnection("failing", "Disconnected", `Cannot reach replay. Trying again every second.${age}`);
  } else if (error.code === "unauthorized") {
    showConnection("failing", "Signed out", "Replay wants its token. Reload the page, and give it as the password.");
  } else {
    showConnection("waiting", "Not available", `${error.message.replace(/\.?$/, ".")}${age}`);
  }
}

find("#tables").onchange = ({ target }) => choose({ table: target.value });
find("#order").onchange = () => (choose({ table: shownTable.name }), poll());
addEventListener("hashchange", poll);
document.addEventListener("visibilitychange", poll);
poll();
