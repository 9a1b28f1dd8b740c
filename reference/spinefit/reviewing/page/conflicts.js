/** An edit that met someone else's: saying what it was, and finding its vertebra among their outlines. */

import { boxAround } from "./camera.js";
import { gripOf } from "./outlines.js";
import { levelsWhere, namesOf, outlineOf, state } from "./state.js";

/** @import { Edit, Point, View } from "./types.js" */

/**
 * @typedef {object} Described
 * @property {Edit} edit
 * @property {string} words
 * @property {Point[]} outline of its vertebra, as the reader saw it; empty if it is about no outline
 * @property {Point | null} from where its point lay
 */

/** @type {Record<string, (what: string, edit: Edit) => string>} */
const WORDS = {
  place: (what) => `placing ${what}`,
  fit: () => "fitting the outlines",
  refit: (what) => `refitting ${what}`,
  drag: (what) => `dragging a point of ${what}`,
  move: (what) => `moving ${what}`,
  remove: (what) => `removing ${what}`,
  flip: () => "swapping front and back",
  shift: (_, { amount }) => `moving the names ${amount === 1 ? "up" : "down"}`,
  accept: (what) => `accepting ${what}`,
  confirm_names: () => "confirming the names",
  unreadable: (what) => `changing whether ${what} can be read`,
  grade: (what, { amount }) =>
    amount === null ? `withdrawing the grade of ${what}` : `grade ${amount} for ${what}`,
};

/**
 * @param {Edit} edit
 * @param {View} view that it is made on
 * @returns {Described}
 */
export function describe(edit, view) {
  const { action, point } = edit;
  const level =
    point === undefined
      ? (edit.level ?? null)
      : state.study.levels.findIndex(({ outline }) => outline.includes(point));
  const what = level !== null ? namesOf([level]) : action === "place" ? "a vertebra" : "the spine";
  const outline = level === null || action === "place" ? [] : outlineOf(level, view.points);
  return {
    edit,
    words: WORDS[action]?.(what, edit) ?? action,
    outline,
    from: view.points[point ?? -1] ?? null,
  };
}

/**
 * The edit for the same bone and corner, whatever they are now called. Null if no outline is on that bone.
 * @param {Described} described
 * @param {View} view
 * @returns {Edit | null}
 */
export function retargeted({ edit, outline, from }, view) {
  if (!outline.length) return edit;
  const [box, centre] = [boxAround(outline), gripOf(outline)];
  const centreOf = (/** @type {number} */ level) => gripOf(outlineOf(level, view.points));
  const level = nearest(
    levelsWhere((each) => each.present, view),
    centreOf,
    centre,
  );
  const reach = Math.min(box.right - box.left, box.bottom - box.top) / 2;
  if (level === undefined || distance(centreOf(level), centre) > reach) return null;
  if (!from) return { ...edit, level };
  return {
    ...edit,
    point: nearest(state.study.levels[level].outline, (each) => view.points[each] ?? from, from),
  };
}

/**
 * @param {Point} one
 * @param {Point} other
 */
function distance(one, other) {
  return Math.hypot(one[0] - other[0], one[1] - other[1]);
}

/**
 * @param {number[]} items
 * @param {(item: number) => Point} placeOf
 * @param {Point} to
 */
function nearest(items, placeOf, to) {
  return items.toSorted((one, other) => distance(placeOf(one), to) - distance(placeOf(other), to)).at(0);
}
