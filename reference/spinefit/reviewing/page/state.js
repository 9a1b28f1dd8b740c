/** All that the page knows. Change it through `update`, which redraws once before the next frame. */

/** @import { Facing, Overview, Point, Status, Study, Vertebra, View } from "./types.js" */
/** @import { Picture } from "./picture.js" */

const FITTING = ["place", "fit", "refit", "flip", "shift"];

export const state = {
  study: /** @type {Study} */ ({}),
  status: /** @type {Status | null} */ (null),
  overview: /** @type {Overview} */ ({}),
  /** The images in the order that the reader goes through them. */
  order: /** @type {number[]} */ ([]),
  filter: "All",
  listOpen: false,

  index: 0,
  loading: true,
  /** Why the image cannot be shown. */
  problem: "",
  picture: /** @type {Picture | null} */ (null),
  /** The outlines as they are saved. */
  view: /** @type {View | null} */ (null),
  /** The outlines as they would be after the drag. */
  preview: /** @type {View | null} */ (null),
  /** The outlines as they would be after an edit that met a conflict. */
  mine: /** @type {View | null} */ (null),
  /** The film of an earlier visit that is shown beside this one, and whether the reader wants one. */
  earlier: /** @type {{view: View, picture: Picture} | null} */ (null),
  comparing: true,
  /** Points that are shown under the pointer before the server has answered. */
  dragged: /** @type {Map<number, Point>} */ (new Map()),

  level: /** @type {number | null} */ (null),
  point: /** @type {number | null} */ (null),
  hovered: /** @type {number | null} */ (null),
  /** The next click places the selected level, although it has an outline. */
  armed: false,
  outlinesHidden: false,
  /** The image whose outlines the server is predicting. */
  predicting: /** @type {number | null} */ (null),

  /** The place in the image at the middle of the stage, and screen pixels to one of the image's. */
  camera: { x: 0, y: 0, zoom: 1 },
  framing: /** @type {"outlines" | "image" | "vertebra"} */ ("outlines"),
  /** The grey values shown as black and white. They follow the framing until the reader sets them. */
  greys: { black: 0, white: 1, manual: false },
  inverted: false,

  reader: "",
  facing: /** @type {Facing} */ ("left"),
  /** How many edits are on their way, and what stops them. */
  unsent: 0,
  /** The action of the first of them. */
  sending: "",
  blocked: /** @type {{what: string, reason: string, conflict: boolean} | null} */ (null),
  /** Why the page cannot keep up with the server. */
  outage: "",
  /** The review has ended, or the form for the levels has taken its place. */
  finished: false,

  playing: false,
  graph: "angle_deg",
};

/** @type {(() => void)[]} */
const painters = [];
let scheduled = false;

/** @param {Partial<typeof state>} [changes] */
export function update(changes = {}) {
  Object.assign(state, changes);
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    for (const paint of painters) paint();
  });
}

/** @param {(() => void)[]} more */
export function onUpdate(...more) {
  painters.push(...more);
}

export function shownView() {
  return state.preview ?? state.view;
}

/** @returns {(Point | null)[]} */
export function shownPoints() {
  return shownView()?.points.map((point, index) => state.dragged.get(index) ?? point) ?? [];
}

/**
 * A level's points in order round the body, or none.
 * @param {number} level
 */
export function outlineOf(level, points = shownPoints()) {
  return state.study.levels[level].outline.map((index) => points[index]).filter((point) => !!point);
}

export function selected() {
  return state.level === null ? undefined : shownView()?.vertebrae[state.level];
}

/**
 * The levels of the image on show that pass a test.
 * @param {(vertebra: Vertebra) => unknown} test
 */
export function levelsWhere(test, view = state.view) {
  return view?.vertebrae.flatMap((vertebra, level) => (test(vertebra) ? [level] : [])) ?? [];
}

/**
 * Such as "T4 to T9 and L5".
 * @param {number[]} levels in order
 */
export function namesOf(levels) {
  const name = (/** @type {number} */ level) => state.study.levels[level].name.replaceAll("`", "'");
  const starts = levels.filter((level) => !levels.includes(level - 1));
  const ends = levels.filter((level) => !levels.includes(level + 1));
  const runs = starts.flatMap((start, run) =>
    ends[run] > start + 1
      ? [`${name(start)} to ${name(ends[run])}`]
      : [...new Set([start, ends[run]])].map(name),
  );
  return new Intl.ListFormat("en-GB").format(runs);
}

/** The level that a click on the image now places, if any. Until two are outlined, that is an end of the spine. */
export function placingLevel() {
  const vertebra = selected();
  if (vertebra && (state.armed || lookOf(vertebra) === "absent")) return state.level;
  const [outlined, missing] = [levelsWhere((each) => each.present), levelsWhere((each) => each.missing)];
  if (outlined.length > 1) return null;
  return missing.findLast((level) => level > outlined[0]) ?? missing[0] ?? null;
}

/** Whether the outlines on show are about to be replaced by a fit, so that an edit would fall on unseen ones. */
export function isFitting() {
  const fits = !!state.status?.model.images && !state.blocked && FITTING.includes(state.sending);
  return fits || state.predicting === state.index;
}

export function isSpine() {
  return state.study.levels[0].upper.length > 0;
}

/**
 * The one word that decides a vertebra's icon, line and colour.
 * @param {Vertebra} vertebra
 */
export function lookOf(vertebra) {
  if (vertebra.state === "unreadable") return "unreadable";
  if (!vertebra.present && !vertebra.endplate) return "absent";
  if (vertebra.rough) return "rough";
  if (vertebra.flag) return "flagged";
  return vertebra.state === "predicted" ? "unchecked" : "checked";
}

/**
 * A choice that the browser keeps for this study.
 * @param {string} name
 * @param {string} [value] to keep
 */
export function remembered(name, value) {
  const key = `spinefit ${state.study.id} ${name}`;
  if (value !== undefined) localStorage.setItem(key, value);
  return localStorage.getItem(key);
}

/**
 * The reader's name. Only this tab keeps it, and only for this run, since the next reader may be another.
 * @param {string} [name] to keep
 */
export function rememberedReader(name) {
  if (name !== undefined) sessionStorage.setItem(location.pathname, name.trim().replace(/\s+/g, " "));
  return sessionStorage.getItem(location.pathname) || state.study.reader;
}
