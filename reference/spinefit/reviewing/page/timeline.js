/** A clip's ranges and graphs of motion. The graphs are also the slider that chooses the frame. */

import { projection } from "./camera.js";
import { iconButton } from "./commands.js";
import { clamp, html, part, refill, svg } from "./dom.js";
import { show } from "./navigation.js";
import { state, update } from "./state.js";

/** @type {Record<string, string>} */
const TITLES = { angle_deg: "Angle", translation: "Translation", disc_height: "Disc height" };
const MARGIN = { left: 64, right: 14, top: 10, bottom: 34 };

/** @param {number} frame */
function across(frame) {
  const width = part("graph").clientWidth - MARGIN.left - MARGIN.right;
  return MARGIN.left + (width * frame) / Math.max(state.study.names.length - 1, 1);
}

/**
 * @param {number | null} value null in a frame that is flagged
 * @param {string} unit
 */
function withUnit(value, unit) {
  return value === null ? "flagged" : (Math.round(10 * value) / 10).toFixed(1) + unit; // never "-0.0"
}

export function watchTimeline() {
  const graph = part("graph");
  const scrub = (/** @type {PointerEvent} */ event) => {
    if (!event.buttons) return;
    const frame = (event.clientX - graph.getBoundingClientRect().left - across(0)) / (across(1) - across(0));
    graph.setPointerCapture(event.pointerId);
    update({ playing: false });
    show(clamp(Math.round(frame), 0, state.study.names.length - 1));
  };
  graph.addEventListener("pointerdown", scrub);
  graph.addEventListener("pointermove", scrub);
  part("timeline").hidden = false;
}

export function paintTimeline() {
  const { overview, graph, playing, index, status } = state;
  const unit = graph === "angle_deg" ? "°" : ` ${overview.unit}`;
  const joints = (overview.joints ?? []).map(([name, graphs, ranges]) => ({
    name,
    values: graphs[graph],
    range: ranges[graph],
    frames: ranges.frames,
  }));
  const outdated = !!(overview.outdated && overview.joints);
  refill("timeline-bar", [graph, playing, joints.length, outdated, overview.hasReport], () => [
    iconButton("play", playing ? "pause" : "play"),
    ...(joints.length ? Object.entries(TITLES) : []).map(([column, title]) => {
      const attributes = { "aria-pressed": String(column === graph), click: () => update({ graph: column }) };
      return html("button", { type: "button", title: "Next graph (G)", ...attributes }, title);
    }),
    outdated && html("span", { id: "outdated" }, "Out of date: track again"),
    overview.hasReport && !outdated && html("a", { href: "report", target: "_blank" }, "Report"),
  ]);
  part("motion").classList.toggle("outdated", outdated);
  refill("ranges", [status?.revision, graph, index, joints.length], () => {
    const titles = ["Joint", "Here", joints[0]?.range && "Range", "Frames"].map((title) =>
      html("th", {}, title),
    );
    const rows = joints.map(({ name, values, range, frames }, rank) =>
      html(
        "tr",
        {},
        html("th", { class: `joint-${rank % 5}` }, name),
        html("td", {}, withUnit(values[index] ?? null, unit)),
        html("td", {}, html("b", {}, range)),
        html("td", {}, frames),
      ),
    );
    return [rows.length > 0 && html("table", {}, html("tr", {}, ...titles), ...rows)];
  });

  const { clientWidth, clientHeight } = part("graph");
  const floor = clientHeight - MARGIN.bottom;
  refill("graph", [status?.revision, graph, unit, clientWidth, clientHeight], () => [
    svg("path", { class: "axis", d: `M${MARGIN.left} ${floor + 10}H${clientWidth - MARGIN.right}` }),
    ...timeLabels(floor + 25),
    ...curves(joints, floor, unit),
    ...(overview.drawn ?? []).map((frame) =>
      svg(
        "path",
        { class: "drawn", d: `M${across(frame)} ${floor + 5}l5 5-5 5-5-5z` },
        svg("title", {}, "The track starts from this frame's outlines"),
      ),
    ),
    svg("path", { id: "playhead", d: `M0 ${joints.length ? 2 : floor}V${floor + 18}` }),
  ]);
  part("playhead").setAttribute("transform", `translate(${across(index)})`);
}

/** What the track has on a frame that the reader has drawn, since a drawing is not what was measured. */
export function paintMeasured() {
  if (!part("measured")) part("outlines").append(svg("g", { id: "measured" }));
  const points = state.outlinesHidden || state.loading ? undefined : state.overview.measured?.[state.index];
  const project = projection();
  refill("measured", [points, project([0, 0]), state.camera], () =>
    state.study.levels.map(({ outline }) => {
      const corners = outline.map((index) => points?.[index] ?? [null, null]);
      if (corners[0][0] === null) return null;
      return svg("polygon", { points: corners.map(([x, y]) => project([x ?? 0, y ?? 0])).join(" ") });
    }),
  );
}

/**
 * The ends of the axis: seconds where the frame rate is known, and otherwise the frames' names.
 * @param {number} y
 */
function timeLabels(y) {
  const [{ names }, { times }] = [state.study, state.overview];
  return [0, names.length - 1].map((frame) => {
    const seconds = times?.[frame];
    const words = typeof seconds === "number" ? `${seconds.toFixed(1)} s` : `frame ${names[frame]}`;
    return svg("text", { x: across(frame), y, "text-anchor": frame ? "end" : "start" }, words);
  });
}

/**
 * A line a joint, with gaps where a frame is flagged.
 * @param {{name: string, values: (number | null)[]}[]} joints
 * @param {number} floor
 * @param {string} unit
 */
function curves(joints, floor, unit) {
  const known = joints.flatMap(({ values }) => values.filter((value) => value !== null));
  if (!known.length) {
    const words = state.overview.joints
      ? "No joint could be measured."
      : "The motion appears here once the clip is tracked.";
    return [svg("text", { x: MARGIN.left, y: floor / 2 }, words)];
  }
  const [low, high] = [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))];
  const down = (/** @type {number} */ value) =>
    floor - ((floor - MARGIN.top) * (value - low)) / (high - low || 1);
  const ticks = [low, high].map((value) =>
    svg("text", { x: MARGIN.left - 6, y: down(value), "text-anchor": "end" }, withUnit(value, unit)),
  );
  const lines = joints.map(({ values }, rank) => {
    const steps = values.map((value, frame) =>
      value === null
        ? ""
        : `${typeof values[frame - 1] === "number" ? "L" : "M"}${across(frame)} ${down(value)}h0`,
    );
    return svg("g", { class: `joint joint-${rank % 5}` }, svg("path", { d: steps.join("") }));
  });
  return [...ticks, ...lines];
}
