// The cards above the graft explorer.

import { drawChart } from "./chart.js";
import { find, html, show } from "./dom.js";
import { ago, bytes, count, counted, number, percent } from "./format.js";

// Steps and rows arrive in bursts, so a rate is taken over at least this long.
const RATE_SECONDS = 4;

function label(id, value, note) {
  show(find(`#${id} output`), value);
  show(find(`#${id} > p`), note);
  find(`#${id} > p`).title = note;
}

function card(id, value, note, series, options) {
  label(id, value, note);
  drawChart(find(`#${id} .chart`), series, { title: find(`#${id} h2`).textContent, ...options });
}

/** At each point, the recent rise of one counter over that of another. Null where the other stood still. */
function ratios(points, above, below) {
  const { time } = points;
  return time.map((now, index) => {
    const from = Math.max(0, time.findLastIndex((then) => then <= now - RATE_SECONDS));
    const rise = (name) => Math.max(0, points[name][index] - points[name][from]);
    return now - time[from] > 0.5 && rise(below) ? rise(above) / rise(below) : null;
  });
}

export function showStatus(status) {
  const { stats, settings, history, recent } = status;
  const x = history.time.map((time) => time - history.time.at(-1));
  const overTime = (id, value, note, series, options) =>
    card(id, value, note, series.map((one) => ({ x, ...one })), { time: true, empty: "Measuring…", ...options });

  const totals = [[stats.steps_written, "step"], [stats.episodes_finished, "episode"], [stats.grafts_made, "graft"]];
  show(find("#summary"), [...totals.map((total) => counted(...total)), `${settings.sampler} sampler`].join(" · "));
  show(find("#services"), ...status.services.map(serviceItem));
  showLimiter(status);

  for (const [id, counter, tone] of [["written", "steps_written", "blue"], ["sampled", "rows_sampled", "teal"]]) {
    const series = { y: ratios(history, counter, "time"), tone, label: "per second", filled: true };
    const rate = ratios(recent, counter, "time").at(-1);
    overTime(id, rate == null ? "–" : `${number(rate)}/s`, `${count(stats[counter])} in all`, [series]);
  }

  const stored = history.graft_steps.map((steps, index) => steps / (steps + history.steps[index] || 1));
  const sampled = ratios(history, "rows_synthetic", "rows_sampled");
  overTime(
    "synthetic",
    percent(ratios(recent, "rows_synthetic", "rows_sampled").at(-1)),
    `Of rows sampled · dashed: ${percent(stored.at(-1))} of steps stored`,
    [
      { y: sampled, tone: "pink", label: "of rows sampled", filled: true },
      { y: stored, tone: "grey", label: "of steps stored", dashed: true },
    ],
    { formatY: percent },
  );
  overTime(
    "epsilon",
    number(stats.epsilon),
    "The loosest seam that the grafter allows",
    [{ y: history.epsilon, tone: "amber", label: "epsilon", stepped: true }],
    { empty: stats.grafting ? "Nothing grafted yet" : "Grafting is off" },
  );
  overTime(
    "fill",
    percent(status.fill),
    `${count(stats.steps)} of ${counted(stats.capacity, "step")} · ${bytes(stats.bytes)}` +
      (settings.capacity_bytes ? ` of ${bytes(settings.capacity_bytes)}` : ""),
    [{ y: history.steps, tone: "green", label: "steps stored", filled: true }],
  );
  overTime(
    "lag",
    stats.policy_version ? counted(stats.policy_lag, "step") : "–",
    `Written since ${stats.policy_version ? `policy ${count(stats.policy_version)}` : "the last policy"} was published`,
    [{ y: history.policy_lag, tone: "violet", label: "steps", filled: true }],
    { empty: "No policy published yet" },
  );
}

export function showReturns({ episodes, latest, step, mean, low, high }) {
  const note = `Mean of the last ${count(Math.min(episodes, 10))} · chart: mean and range, by step`;
  card(
    "returns",
    number(latest),
    episodes ? `${note}, of ${counted(episodes, "stored episode")}` : "Of the stored episodes, by step",
    [{ x: step, y: mean, low, high, tone: "blue", label: "mean return" }],
    { empty: "No episode has finished yet" },
  );
}

function serviceItem({ name, state, detail }) {
  const word = html("span", { class: "word" }, state);
  return html("li", { "data-state": state }, html("span", { class: "state" }, name), word, html("p", {}, detail));
}

function showLimiter({ stats, settings, recent, callers, unlisted_callers }) {
  const waiting = (role) => callers.some((caller) => caller.role === role && caller.state === "waiting");
  const held = (counts) => percent(Math.round((100 * counts.filter(Boolean).length) / counts.length) / 100);
  const rule = settings.samples_per_insert
    ? `${number(settings.samples_per_insert)} rows a step, credit ${count(stats.credit)}`
    : "No limit on rows per step";
  label(
    "limiter",
    ["Nobody waits", "Writers wait", "Readers wait", "Writers and readers wait"][waiting("writer") + 2 * waiting("reader")],
    `${rule} · of the last minute, writers waited ${held(recent.waiting_writers)}, readers ${held(recent.waiting_readers)}`,
  );
  const note = unlisted_callers ? `and ${count(unlisted_callers)} more` : "No client has written or sampled lately";
  const notes = unlisted_callers || !callers.length ? [html("li", { class: "note" }, note)] : [];
  show(find("#callers"), ...callers.map(callerItem), ...notes);
}

function callerItem({ role, client, state, quiet_seconds, reason }) {
  const writes = role === "writer";
  const words = {
    active: writes ? "Writing" : "Sampling",
    waiting: reason || `the ${role} waits for ${writes ? "readers" : "writers"}`,
    failing: reason,
    idle: `Last seen ${ago(quiet_seconds)}`,
  }[state];
  return html(
    "li",
    { "data-state": state },
    html("span", { class: "state" }, writes ? "Writer" : "Reader"),
    // The Python client's name is HOST:PROCESS:RANDOM.
    html("span", { title: client }, client.replace(/^(.*):(\d+):\w+$/, "$1, process $2") || "Unnamed"),
    html("span", {}, words.replace(/^the /, "The ")),
  );
}
