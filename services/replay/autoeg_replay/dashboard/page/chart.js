// A line chart, with a read-out under the pointer.

import { html, paint, paintEmpty, svg } from "./dom.js";
import { ago, number, short } from "./format.js";

const MARGIN = { left: 42, right: 10, top: 12, bottom: 18 };
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const pointers = new WeakMap();

export const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
export const path = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
}

const timeStep = (rough) => TIME_STEPS.find((step) => step >= rough) ?? 86400 * Math.ceil(rough / 86400);

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

/** The runs of a series between its nulls, as [x, y] points. A stepped series holds each value until the next. */
function runs({ x, y, stepped }) {
  const found = [[]];
  y.forEach((value, index) => {
    const run = found.at(-1);
    if (value == null) return void found.push([]);
    if (stepped && run.length) run.push([x[index], run.at(-1)[1]]);
    run.push([x[index], value]);
  });
  return found.filter((run) => run.length);
}

function shapes(series, toX, toY, floor) {
  const place = (run) => run.map(([x, y]) => [toX(x), toY(y)]);
  const area = (points) => svg("path", { class: "area", d: path(points) });
  const drawn = [];
  if (series.low) {
    const [low, high] = [series.low, series.high].map((y) => place(runs({ x: series.x, y }).flat()));
    drawn.push(area([...high, ...low.reverse()]));
  }
  for (const run of runs(series).map(place)) {
    if (series.filled) drawn.push(area([[run[0][0], floor], ...run, [run.at(-1)[0], floor]]));
    drawn.push(svg("path", { class: series.dashed ? "line dashed" : "line", d: path(run) }));
    if (run.length === 1) drawn.push(svg("circle", { class: "dot", cx: run[0][0], cy: run[0][1], r: 2.5 }));
  }
  return svg("g", { class: `series ${series.tone}` }, ...drawn);
}

function readOut(element, series, frame, { formatX, formatY }) {
  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: frame.floor });
  const tip = html("div", { class: "tip" });
  const update = () => {
    const at = pointers.get(element);
    cursor.style.display = tip.style.display = at == null ? "none" : "";
    if (at == null) return;
    const distance = (x) => Math.abs(frame.toX(x) - at);
    const x = series.flatMap((one) => one.x).reduce((best, x) => (distance(x) < distance(best) ? x : best));
    const values = series.filter((one) => one.x.includes(x));
    const lines = new Set(values.map(({ label, ...one }) => `${label}: ${formatY(one.y[one.x.indexOf(x)])}`));
    tip.textContent = [formatX(x), ...lines].join("\n");
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, frame.toX(x));
    const onLeft = at > frame.width / 2;
    tip.style.left = onLeft ? "" : `${at + 12}px`;
    tip.style.right = onLeft ? `${frame.width - at + 12}px` : "";
  };
  const point = (at) => (pointers.set(element, at), update());
  element.onpointermove = (event) => point(event.clientX - element.getBoundingClientRect().left);
  element.onpointerleave = () => point(null);
  update();
  return { cursor, tip };
}

/**
 * A series is {x, y, tone, label}, and may add `low` and `high` for a band, or `filled`, `stepped` or `dashed`.
 * With `time`, x is seconds up to a present of 0; otherwise it is steps. `annotate(frame)` adds elements.
 */
export function drawChart(element, series, { title, empty, time, formatY, annotate, right = MARGIN.right }) {
  const ys = series.flatMap((one) => [...one.y, ...(one.low ?? []), ...(one.high ?? [])]).filter((y) => y != null);
  if (!ys.length) return paintEmpty(element, empty);
  const xs = series.flatMap((one) => one.x);
  const [left, end] = time ? [Math.min(...xs, -10), 0] : [Math.min(...xs), Math.max(...xs)];

  paint(element, (width, height) => {
    const floor = height - MARGIN.bottom;
    const [least, most] = [Math.min(0, ...ys), Math.max(0, ...ys)];
    const yStep = most > least ? roundStep((most - least) / Math.max(3, floor / 48)) : 1;
    // A value just under a grid line does not earn a whole further band.
    const low = Math.max(Math.floor(least / yStep + 1e-9) * yStep, least - 0.25 * yStep);
    const high = Math.max(Math.ceil(most / yStep - 1e-9) * yStep, low + yStep);
    const toX = scale(left, end, MARGIN.left, width - right);
    const toY = scale(low, high, floor, MARGIN.top);
    const xStep = (time ? timeStep : roundStep)(Math.max(1, (end - left) / Math.max(2, width / (time ? 100 : 70))));
    const frame = { toX, toY, floor, width };
    const formatX = time ? (x) => ago(-x) : (x) => `step ${number(Math.round(x))}`;
    const { cursor, tip } = readOut(element, series, frame, { formatX, formatY: formatY ?? number });
    const anchor = (x) => (toX(x) > width - 20 ? "end" : "middle");
    const picture = svg(
      "svg",
      { width, height, role: "img", "aria-label": title },
      ...multiples(yStep, low, high).flatMap((y) => [
        svg("line", { class: "grid", x1: MARGIN.left, x2: width - right, y1: toY(y), y2: toY(y) }),
        svg("text", { x: MARGIN.left - 7, y: toY(y) + 3.5, "text-anchor": "end" }, (formatY ?? short)(y)),
      ]),
      ...multiples(xStep, left, end).map((x) =>
        svg("text", { x: toX(x), y: height - 2, "text-anchor": anchor(x) }, time ? ago(-x) : short(x)),
      ),
      ...series.map((one) => shapes(one, toX, toY, toY(0))),
      ...(annotate?.(frame) ?? []),
      cursor,
    );
    return [picture, tip];
  });
}
