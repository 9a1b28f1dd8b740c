/** What the keys and buttons do, where that takes more than one call. */

import { messageOf, post } from "./api.js";
import { followSelection, frame, pan } from "./camera.js";
import { askReader, confirmed, showEnd, toast } from "./dialogs.js";
import { clamp, counted, html } from "./dom.js";
import { FILTERS, neighbour, present, refresh, show, toCheck } from "./navigation.js";
import { send } from "./outbox.js";
import { remembered, selected, state, update } from "./state.js";

/** @import { Edit, Point } from "./types.js" */

const PLAYING_FPS = 15;

/** @param {number | null} level */
export function select(level) {
  update({ level, point: null });
  followSelection();
}

/** @param {number} by */
export function stepLevel(by) {
  const last = state.study.levels.length - 1;
  select(state.level === null ? (by > 0 ? 0 : last) : clamp(state.level + by, 0, last));
}

/** @param {number} by */
export function stepPoint(by) {
  if (state.level === null || !selected()?.present) return toast("Select a vertebra first.");
  const { outline } = state.study.levels[state.level];
  const place = state.point === null ? 0 : outline.indexOf(state.point) + by;
  update({ point: outline[(place + outline.length) % outline.length] });
}

/**
 * Make an edit to the selected vertebra.
 * @param {string} action
 * @param {Partial<Edit>} [more]
 */
export async function onSelected(action, more) {
  if (state.level !== null) return send({ action, level: state.level, ...more });
  toast("Select a vertebra first.");
  return null;
}

/**
 * @param {number | null} level null leaves it to the server
 * @param {Point} at
 */
export async function place(level, at) {
  const before = state.view?.vertebrae.filter((vertebra) => vertebra.present).length ?? 0;
  update({ armed: false });
  const view = await send({ action: "place", level, at });
  if (view?.index !== state.index) return;
  const [outlined, last] = [view.vertebrae.filter((vertebra) => vertebra.present), view.vertebrae.length - 1];
  if (!before && outlined.length === 1 && last > 0) select(view.vertebrae[last].present ? 0 : last);
  else if (before < 2) present(view);
}

export async function fit() {
  const view = await send({ action: "fit" });
  if (view?.index === state.index) present(view);
}

export async function flip() {
  const view = await send({ action: "flip" });
  if (view) toast(`The front is now on the ${view.facing}.`);
}

/**
 * Move the selected point, or else the selected vertebra, or else the view.
 * @param {number} across
 * @param {number} down
 */
export function nudge(across, down) {
  const [{ level, point, view }, step] = [state, 1 / state.camera.zoom];
  if (level === null || !selected()?.present) return pan(60 * across, 60 * down);
  if (state.unsent) return; // a key that is held repeats sooner than edits are saved
  const at = point === null ? null : view?.points[point];
  if (point === null || !at) send({ action: "move", level, at: [across * step, down * step], nudge: true });
  else send({ action: "drag", point, at: [at[0] + across * step, at[1] + down * step], nudge: true });
}

/**
 * Whether these levels may be accepted. The reader is asked if one is a mean shape with no point dragged.
 * @param {number[]} levels
 */
async function mayAccept(levels) {
  const { view, study } = state;
  const untouched = levels
    .filter((level) => view?.vertebrae[level].rough)
    .map((level) => study.levels[level])
    .filter(({ outline }) => !outline.some((point) => view?.pinned[point]))
    .map(({ name }) => name);
  const doubt = `You have dragged no point of ${untouched.join(", ")}, so the heights there would be those of a mean shape.`;
  return !untouched.length || confirmed("Accept mean shapes?", [html("p", {}, doubt)], "Accept", true);
}

export async function acceptVertebra() {
  const { index, level } = state;
  if (level === null) return stepLevel(1);
  if (!(await mayAccept([level]))) return;
  // The selection moves on at once, for a quick reader, and comes back if the vertebra was not accepted.
  const accepted = send({ action: "accept", level });
  const after = state.view?.vertebrae.findIndex((each, lower) => lower > level && each.present) ?? -1;
  if (after >= 0) select(after);
  if (!(await accepted) && index === state.index) select(level);
}

export async function acceptImage() {
  if (!state.view || state.loading) return;
  const { index, vertebrae } = state.view;
  if (!(await mayAccept([...vertebrae.keys()]))) return;
  if (!(await send({ action: "accept" })) || index !== state.index || state.study.isClip) return;
  // Among images that are all checked already, the reader is looking through them in turn.
  const looksThrough = vertebrae.every((vertebra) => vertebra.state !== "predicted") && !toCheck().length;
  await (looksThrough && neighbour(1) !== index ? show(neighbour(1)) : nextToCheck());
}

export async function nextToCheck() {
  const [next] = toCheck();
  if (next !== undefined) return show(next);
  await refresh();
  toast(
    state.filter === "All"
      ? "No other image is left to check."
      : "No other image of this filter is left to check.",
  );
}

/** @param {number} amount */
export async function overrule(amount) {
  if (state.level === null || !selected()?.present) return toast("Select a vertebra first.");
  if (selected()?.readerGrade === amount) return onSelected("grade", { amount: null });
  if (!(await mayAccept([state.level]))) return;
  if (state.reader || (await askReader())) await onSelected("grade", { amount });
}

export function toggleZoom() {
  if (state.framing === "vertebra") return frame("outlines");
  if (!selected()?.present) update({ level: state.view?.vertebrae.findIndex((each) => each.present) });
  if (state.level === -1) update({ level: 0 });
  frame("vertebra");
}

export function toggleList() {
  update({ listOpen: !state.listOpen });
  remembered("list", state.listOpen ? "open" : "");
}

export function nextFilter() {
  const names = Object.keys(FILTERS);
  update({ listOpen: true, filter: names[(names.indexOf(state.filter) + 1) % names.length] });
}

export async function track() {
  if (state.unsent) return toast("Your last edit is not saved yet.");
  await post("track").catch((error) => toast(messageOf(error)));
  await refresh();
}

export async function togglePlaying() {
  update({ playing: !state.playing });
  while (state.playing) {
    const next = neighbour(1);
    const pause = new Promise((resolve) => setTimeout(resolve, 1000 / PLAYING_FPS));
    await Promise.all([show(next === state.index ? 0 : next), pause]);
  }
}

export async function finish() {
  if (state.unsent) return toast("Your last edit is not saved yet.");
  const { counts } = state.status ?? {};
  const left = (counts?.unchecked ?? 0) + (counts?.empty ?? 0) + (counts?.unread ?? 0);
  const lines = [
    left > 0 &&
      `${counted(left, "image")} still to check. Outlines that no one has checked are marked as predicted.`,
    state.overview.outdated &&
      "The results do not have your last corrections, since you have not tracked again.",
    "All your edits are saved. To go on later, run the same command again.",
  ];
  if (
    !(await confirmed(
      "Finish the review?",
      lines.map((line) => line && html("p", {}, line)),
      "Finish",
    ))
  )
    return;
  update({ finished: true, playing: false });
  showEnd(null);
  showEnd(await post("finish").catch((error) => ({ problem: messageOf(error) })));
}

export function nextGraph() {
  const columns = Object.keys(state.overview.joints?.[0]?.[1] ?? {});
  if (columns.length) update({ graph: columns[(columns.indexOf(state.graph) + 1) % columns.length] });
}
