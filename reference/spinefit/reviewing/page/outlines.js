/** The outlines, their handles and their labels, drawn over the image. */

import { boxAround, projection } from "./camera.js";
import { part, refill, svg } from "./dom.js";
import {
  isFitting,
  isSpine,
  lookOf,
  outlineOf,
  placingLevel,
  shownPoints,
  shownView,
  state,
} from "./state.js";

/** @import { Point, Vertebra, View } from "./types.js" */

const FEW_POINTS = 8; // an outline of more shows all its handles only when it is selected or pointed at
const MARKS = { flagged: "!", checked: "✓", unreadable: "✕", unchecked: "", rough: "", absent: "" };

/**
 * The middle of an outline's box.
 * @param {Point[]} outline
 * @returns {Point}
 */
export function gripOf(outline) {
  const box = boxAround(outline);
  return [(box.left + box.right) / 2, (box.top + box.bottom) / 2];
}

/** @param {number} level */
function isActive(level) {
  return level === state.level || level === state.hovered;
}

export function paintOutlines() {
  const [view, project] = [shownView(), projection()];
  const points = shownPoints().map((point) => point && project(point));
  const top = view?.vertebrae.findIndex((vertebra) => vertebra.present);
  // Each vertebra has a group of its own, so that a drag redraws that one alone.
  for (const [level, { outline }] of state.study.levels.entries()) {
    const id = `outline-${level}`;
    if (!part(id)) part("outlines").append(svg("g", { id }));
    if (!(view?.vertebrae[level].present || view?.vertebrae[level].endplate) || state.outlinesHidden) {
      refill(id, null, () => []);
      continue;
    }
    const own = outline.map((index) => [points[index], view.pinned[index], index === state.point]);
    const shows = [own, view.vertebrae[level], view.facing, level === state.level, isActive(level), top];
    refill(id, shows, () => [
      drawVertebra(view, level, points),
      level === top && isSpine() && nameTheFront(level, points),
    ]);
  }
  if (!part("mine")) part("outlines").append(svg("g", { id: "mine" }));
  refill("mine", [state.mine?.version, view?.version, project([0, 0]), state.camera], drawMine);
  part("stage").classList.toggle("placing", placingLevel() !== null);
  part("stage").classList.toggle("loading", state.loading);
  part("stage").classList.toggle("fitting", isFitting());
  part("stage").dataset.image = state.loading ? "" : String(state.index);
  part("cover").hidden = !state.problem;
  part("cover").textContent = state.problem;
}

/** The vertebrae that an edit in conflict would change, as it would leave them. */
function drawMine() {
  const { mine, view } = state;
  if (!mine || !view) return [];
  const shows = (/** @type {View} */ { points, vertebrae }, /** @type {number} */ level) =>
    String([outlineOf(level, points), vertebrae[level].state, vertebrae[level].readerGrade]);
  return mine.vertebrae.flatMap(({ present }, level) => {
    if (!present || shows(mine, level) === shows(view, level)) return [];
    const outline = outlineOf(level, mine.points).map(projection());
    const [x, y] = gripOf(outline);
    return [
      ...["shadow", "line"].map((kind) => svg("polygon", { class: kind, points: outline.join(" ") })),
      svg("text", { x, y, "text-anchor": "middle" }, state.study.levels[level].name),
    ];
  });
}

/**
 * @param {View} view
 * @param {number} level
 * @param {(Point | null)[]} points on the stage
 */
function drawVertebra(view, level, points) {
  const [vertebra, layout, outline] = [
    view.vertebrae[level],
    state.study.levels[level],
    outlineOf(level, points),
  ];
  const [look, active] = [lookOf(vertebra), isActive(level)];
  const group = svg("g", {
    class: `${look} ${level === state.level ? "selected" : ""}`,
    "data-level": level,
  });
  if (isSpine()) {
    const path = outline.join(" ");
    const { at, angle } = frontOf(level, points);
    group.append(
      svg("polygon", { class: "shadow", points: path }),
      svg("polygon", { class: "line", points: path }),
      svg("path", {
        class: "front",
        d: "M3 -0.8H9V-3.2L16 0L9 3.2V0.8H3z",
        transform: `translate(${at}) rotate(${angle})`,
      }),
      label(view, level, outline),
    );
  }
  if (look === "unreadable") return group;
  if (active && vertebra.present && isSpine() && !state.study.isClip)
    group.append(...heightLines(level, points));
  const all = active || outline.length <= FEW_POINTS || !isSpine();
  for (const index of layout.outline) {
    if (!points[index]) continue;
    const [x, y] = points[index];
    const landmark = !isSpine() || layout.upper.includes(index) || layout.lower.includes(index);
    if (!all && !landmark) continue;
    const r = (active ? 4 : 2.5) - (landmark ? 0 : 2);
    const kind = `handle ${landmark ? "" : "minor"} ${view.pinned[index] || state.dragged.has(index) ? "pinned" : ""}`;
    group.append(svg("circle", { class: kind, cx: x, cy: y, r, "data-point": index }));
    if (index === state.point) group.append(svg("circle", { class: "ring", cx: x, cy: y, r: 9 }));
  }
  if ((active || vertebra.rough) && vertebra.present) {
    const arrows = "M-6 0H6M0 -6V6M-4 -2L-6 0L-4 2M4 -2L6 0L4 2M-2 -4L0 -6L2 -4M-2 4L0 6L2 4";
    const grip = { d: arrows, transform: `translate(${gripOf(outline)})` };
    group.append(svg("path", { class: "shadow", ...grip }), svg("path", { class: "grip", ...grip }));
  }
  return group;
}

/**
 * The middle of a vertebra's front, and the direction in degrees in which that looks.
 * @param {number} level
 * @param {(Point | null)[]} points
 */
function frontOf(level, points) {
  const { upper, lower } = state.study.levels[level];
  const [at, back] = [0, upper.length - 1].map((end) =>
    gripOf([points[upper[end]], points[lower[end]]].filter((point) => !!point)),
  );
  return { at, angle: (Math.atan2(at[1] - back[1], at[0] - back[0]) * 180) / Math.PI };
}

/**
 * @param {number} level
 * @param {(Point | null)[]} points
 */
function nameTheFront(level, points) {
  const { at, angle } = frontOf(level, points);
  const side = Math.abs(angle) < 90 ? 1 : -1;
  const place = { x: at[0] + 22 * side, y: at[1] + 16 * Math.sin((angle * Math.PI) / 180) };
  return svg("text", { class: "front-name", ...place, "text-anchor": side > 0 ? "start" : "end" }, "front");
}

/**
 * @param {number} level
 * @param {(Point | null)[]} points
 */
function heightLines(level, points) {
  const { upper, lower, outline } = state.study.levels[level];
  const ends = upper.map((index, place) => `M${points[index]}L${points[lower[place]]}`);
  return outline.length > 4 ? [svg("path", { class: "heights", d: ends.join("") })] : [];
}

/**
 * The level's name, behind the vertebra, with a sign of its state and any fracture's grade.
 * @param {View} view
 * @param {number} level
 * @param {Point[]} outline
 */
export function label(view, level, outline) {
  const [box, vertebra, onRight] = [boxAround(outline), view.vertebrae[level], view.facing !== "right"];
  const words = [state.study.levels[level].name, MARKS[lookOf(vertebra)], gradeWords(vertebra)].filter(
    Boolean,
  );
  const place = { x: onRight ? box.right + 14 : box.left - 14, y: (box.top + box.bottom) / 2 };
  return svg("text", { ...place, "text-anchor": onRight ? "start" : "end" }, words.join(" "));
}

/** @param {Vertebra} vertebra */
function gradeWords(vertebra) {
  const grade = vertebra.readerGrade ?? vertebra.grade;
  return grade && !state.study.isClip ? `grade ${grade}${vertebra.flag ? "?" : ""}` : "";
}
