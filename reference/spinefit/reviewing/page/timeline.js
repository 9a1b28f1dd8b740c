/** A clip's graphs of motion, which are also the slider that chooses the frame. */

import { iconButton } from "./commands.js";
import { clamp, html, part, refill, svg } from "./dom.js";
import { show } from "./navigation.js";
import { state, update } from "./state.js";

/** @type {Record<string, string>} */
const TITLES = { angle_deg: "Angle", translation: "Translation", disc_height: "Disc height" };
const MARGIN = { left: 46, right: 76, top: 10, bottom: 22 };
const LABEL_HEIGHT = 13;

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
  const joints = (overview.joints ?? []).map(([name, graphs]) => ({ name, values: graphs[graph] }));
  const now = joints.map(({ name, values }) => [name, withUnit(values[index] ?? null, unit)]);
  refill("timeline-bar", [graph, playing, joints.length], () => [
    iconButton("play", playing ? "pause" : "play"),
    ...(joints.length ? Object.entries(TITLES) : []).map(([column, title]) => {
      const attributes = { "aria-pressed": String(column === graph), click: () => update({ graph: column }) };
      return html("button", { type: "button", title: "Next graph (G)", ...attributes }, title);
    }),
    html("span", { id: "readout" }),
  ]);
  part("readout").replaceChildren(
    ...now.map(([name, value]) => html("span", {}, `${name} `, html("b", {}, value))),
  );

  const { clientWidth, clientHeight } = part("graph");
  const floor = clientHeight - MARGIN.bottom;
  refill("graph", [status?.revision, graph, unit, clientWidth, clientHeight], () => [
    svg("path", { class: "axis", d: `M${MARGIN.left} ${floor + 10}H${clientWidth - MARGIN.right}` }),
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

/**
 * A line a joint, named at its end, with gaps where a frame is flagged.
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
    svg(
      "text",
      { x: MARGIN.left - 6, y: down(value), "text-anchor": "end" },
      withUnit(value, unit.replace(/ .*/, "")),
    ),
  );
  const ends = joints.map((joint, rank) => ({
    ...joint,
    rank,
    y: down(joint.values.findLast((each) => each !== null) ?? low),
  }));
  ends.sort((a, b) => a.y - b.y);
  let labelY = Number.NEGATIVE_INFINITY;
  const lines = ends.map(({ name, values, rank, y }, place) => {
    labelY = Math.max(Math.min(y, floor - LABEL_HEIGHT * (ends.length - 1 - place)), labelY + LABEL_HEIGHT);
    const steps = values.map((value, frame) =>
      value === null
        ? ""
        : `${typeof values[frame - 1] === "number" ? "L" : "M"}${across(frame)} ${down(value)}h0`,
    );
    const label = svg("text", { x: across(values.length - 1) + 8, y: labelY }, name);
    return svg("g", { class: `joint joint-${rank % 5}` }, svg("path", { d: steps.join("") }), label);
  });
  return [...ticks, ...lines];
}
