// One graft, drawn twice: between the episodes that it was cut from, and as the reward that it earns.

import { drawChart, path, scale } from "./chart.js";
import { paint, svg } from "./dom.js";
import { counted, count, number, signed } from "./format.js";

const TONES = ["blue", "pink", "teal", "violet"];
const LABELS = 112;
const LEAST_LANE = 78;
const AXIS = 20;

/** The segments to draw, each with its source's index, its tone and its place in the graft. */
function placed({ graft, drawn_segments }) {
  let to = 0;
  return graft.segments.slice(0, drawn_segments).map((segment) => {
    const source = graft.sources.findIndex(({ id }) => id === segment.episode);
    const from = to;
    to += segment.stop - segment.start;
    return { ...segment, source, tone: TONES[source % TONES.length], from, to };
  });
}

function between({ step, earned }, from, to) {
  const [first, last] = [step.indexOf(from), step.indexOf(to)];
  return { x: step.slice(first, last + 1), y: earned.slice(first, last + 1) };
}

/** Each stretch of a trace as [from, to, reward per step]. */
const rates = ({ x, y }) => x.slice(1).map((to, index) => [x[index], to, (y[index + 1] - y[index]) / (to - x[index])]);
const lengthOf = (trace) => trace.step.at(-1);

export function drawLanes(element, drawing) {
  const { graft, trace, source_traces } = drawing;
  const segments = placed(drawing);
  const traces = [trace, ...source_traces];
  const rewards = traces.flatMap((one) => rates(between(one, 0, lengthOf(one))).map(([, , rate]) => rate));
  // The graft lies under its first source and over the rest, so that with two sources no ribbon crosses a lane.
  const laneOf = (source) => (source ? source + 1 : 0);

  paint(element, (width, room) => {
    const height = Math.max(room, traces.length * LEAST_LANE + AXIS);
    const pitch = (height - AXIS - 12) / (traces.length - 0.42);
    const thickness = 0.58 * pitch;
    const top = (lane) => 8 + lane * pitch;
    const toX = scale(0, Math.max(...traces.map(lengthOf)), LABELS, width - 4);
    const depth = scale(Math.min(0, ...rewards), Math.max(0, ...rewards), thickness, 4);

    const strip = (lane, one, from, to, tone) => {
      const edge = rates(between(one, from, to)).flatMap(([a, b, rate]) => [[a, rate], [b, rate]]);
      const outline = [[from, 0], ...edge, [to, 0]].map(([x, rate]) => [toX(x), top(lane) + depth(rate)]);
      const box = { x: toX(from), y: top(lane), width: toX(to) - toX(from), height: thickness };
      return svg("g", { class: tone }, svg("rect", { class: "track", ...box }), svg("path", { class: "rewards", d: path(outline) }));
    };
    const heading = (lane, name, total, steps) =>
      [name, `return ${number(total)}`, counted(steps, "step")].map((words, line) =>
        svg("text", { class: line ? "" : "strong", x: 0, y: top(lane) + thickness / 2 - 10 + 15 * line }, words),
      );
    const ribbon = ({ source, start, stop, from, to, tone, episode }) => {
      const [y0, y1] = source ? [top(laneOf(source)), top(1) + thickness] : [top(0) + thickness, top(1)];
      const bend = (a, ya, b, yb) => `C${toX(a)},${(ya + yb) / 2} ${toX(b)},${(ya + yb) / 2} ${toX(b)},${yb}`;
      const d = `M${toX(start)},${y0}${bend(start, y0, from, y1)}H${toX(to)}${bend(to, y1, stop, y0)}Z`;
      const title = svg("title", {}, `Steps ${count(start)} to ${count(stop)} of episode ${count(episode)}`);
      return svg("path", { class: `ribbon area ${tone}`, d }, title);
    };
    const seam = ({ from, seam_error }, index) => {
      const [x, y] = [toX(from), top(1)];
      const side = x > width - 130 ? { x: x - 10, "text-anchor": "end" } : { x: x + 10 };
      return svg(
        "g",
        { class: "amber" },
        svg("path", { class: "line", d: `M${x},${y}v${thickness}` }),
        svg("path", { class: "seam", d: `M${x},${y - 7}l7,7l-7,7l-7,-7Z` }),
        svg("text", { class: "toned halo", y: y - 6 - 13 * (index % 2), ...side }, `seam error ${number(seam_error)}`),
      );
    };

    return [
      svg(
        "svg",
        { width, height, role: "img", "aria-label": `Graft ${graft.id} between its source episodes` },
        ...segments.map(ribbon),
        ...source_traces.flatMap((one, source) => {
          const { id, total_reward, length } = graft.sources[source];
          return [
            ...heading(laneOf(source), `Episode ${count(id)}`, total_reward, length),
            strip(laneOf(source), one, 0, length, "unused"),
          ];
        }),
        ...heading(1, `Graft ${count(graft.id)}`, graft.total_reward, lengthOf(trace)),
        strip(1, trace, 0, lengthOf(trace), "unused"),
        ...segments.flatMap(({ source, start, stop, from, to, tone }) => [
          strip(laneOf(source), source_traces[source], start, stop, tone),
          strip(1, trace, from, to, tone),
        ]),
        ...segments.slice(1).map(seam),
        svg("text", { x: width < 500 ? 0 : LABELS, y: height - 2 }, "Height: each step's reward. Grey: left out of the graft."),
      ),
    ];
  });
}

export function drawEarned(element, drawing) {
  const { graft, trace, source_traces } = drawing;
  const segments = placed(drawing);
  const [original, end] = [graft.sources[0], lengthOf(trace)];
  const drawnTo = segments.at(-1).to;
  const series = [
    { ...between(source_traces[0], 0, original.length), tone: "grey", dashed: true, label: `episode ${original.id}` },
    ...segments.map(({ from, to, tone }) => ({ ...between(trace, from, to), tone, label: "graft" })),
    ...(drawnTo < end ? [{ ...between(trace, drawnTo, end), tone: "grey", label: "graft" }] : []),
  ];
  const annotate = ({ toX, toY }) => {
    const x = toX(Math.max(end, original.length)) + 8;
    const [before, after] = [toY(original.total_reward), toY(graft.total_reward)];
    const seams = segments.slice(1).map(({ from }) => ({ cx: toX(from), cy: toY(between(trace, from, from).y[0]) }));
    return [
      svg("text", { class: "strong halo", x: toX(0) + 6, y: 28 }, "Reward earned, by step"),
      svg("text", { class: "halo", x: toX(0) + 6, y: 43 }, `Dashed: episode ${count(original.id)} as it was played`),
      svg("circle", { class: "dot grey", cx: toX(original.length), cy: before, r: 3 }),
      ...seams.map((centre) => svg("circle", { class: "seam", r: 5, ...centre })),
      svg(
        "g",
        { class: graft.gain > 0 ? "green" : "grey" },
        svg("path", { class: "line", d: `M${x - 4},${before}H${x}V${after}h-4` }),
        svg("text", { class: "toned gain", x: x + 5, y: (before + after) / 2 + 4 }, signed(graft.gain)),
      ),
    ];
  };
  drawChart(element, series, { title: "Reward earned by the graft and by its first source", annotate, right: 62 });
}
