/** What the keys and buttons do, where that takes more than one call. */

import { messageOf, post } from "./api.js";
import { boxAround, followSelection, frame, pan } from "./camera.js";
import { confirmed, showEnd, toast } from "./dialogs.js";
import { clamp, counted, html } from "./dom.js";
import { FILTERS, goTo, neighbour, present, refresh, show, toCheck } from "./navigation.js";
import { editsMade, recover, refusal, send } from "./outbox.js";
import {
  levelsWhere,
  namesOf,
  outlineOf,
  placingLevel,
  remembered,
  selected,
  state,
  update,
} from "./state.js";

/** @import { Edit, Point, Vertebra } from "./types.js" */

const PLAYING_FPS = 15;
const SELECT_FIRST = "Select an outlined vertebra first: click it, or press `↓`.";

/**
 * The images that Enter has left, for Undo to go back to.
 * @type {{from: number, to: number, changed: boolean, editsMade: number}[]}
 */
const accepted = [];

/** @param {number | null} level */
export function select(level) {
  update({ level, point: null });
  followSelection();
}

/** @param {number} by */
export function stepLevel(by) {
  const last = state.study.levels.length - 1;
  const outlined = levelsWhere((each) => each.present);
  const first = by > 0 ? (outlined[0] ?? 0) : (outlined.at(-1) ?? last);
  const level = state.level === null ? first : clamp(state.level + by, 0, last);
  if (level === state.level)
    toast(`${namesOf([level])} is the ${by > 0 ? "lowest" : "top"} level of the study.`);
  select(level);
}

/** @param {number} by */
export function stepPoint(by) {
  if (state.level === null || !selected()?.present) return toast(SELECT_FIRST);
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
  toast(SELECT_FIRST);
  return null;
}

/**
 * @param {number | null} level null leaves it to the server
 * @param {Point} at
 */
export async function place(level, at) {
  const [before, { armed }] = [levelsWhere((each) => each.present).length, state];
  update({ armed: false });
  const view = await send({ action: "place", level, at });
  if (view?.index !== state.index) return;
  if (before > 1) return armed ? frame() : undefined; // the whole spine may have moved
  if (levelsWhere((each) => each.present).length === 1) return update({ level: placingLevel(), point: null });
  const { top, bottom } = boxAround(level === null ? [] : outlineOf(level));
  if (level !== null && view.vertebrae[level].rough && (at[1] < top || at[1] > bottom))
    toast("You clicked the lowest vertebra first, so the two clicks have changed places.");
  present(view);
}

export async function fit() {
  const [before, view] = [state.view?.version, await send({ action: "fit" })];
  if (view?.index !== state.index) return;
  if (view.version === before)
    toast("The fit gave the same outlines. To guide it, press `C` and click a bone.");
  present(view);
}

export async function refit() {
  const view = await onSelected("refit");
  if (view && selected()?.touched)
    toast("It is fitted afresh, and still counts as checked. `Ctrl+Z` undoes that.");
}

/** @param {number | null} level null removes all */
export async function remove(level) {
  const chosen = levelsWhere((each) => each.state !== "absent").filter((each) => (level ?? each) === each);
  if (!chosen.length) return toast("There is no outline to remove.");
  const graded = levelsWhere((each) => each.grades?.length).filter((each) => chosen.includes(each));
  const loss = html("p", {}, `A reader has graded ${namesOf(graded)}, and the grade would no longer count.`);
  if (graded.length && !(await confirmed("Remove a grade?", [loss], "Remove", true))) return;
  const view = await send({ action: "remove", level });
  if (view && chosen.some((each) => view.vertebrae[each].present))
    toast("The track's own outline stays. `U` leaves a vertebra out of this frame.");
}

export function removeSelected() {
  return state.level === null ? toast(SELECT_FIRST) : remove(state.level);
}

/** Undo the last edit of the image on show or, just after Enter, go back and undo that. */
export async function undo() {
  const last = accepted.at(-1);
  if (last?.to === state.index && !state.unsent && (last.editsMade === editsMade || !state.view?.canUndo)) {
    accepted.pop();
    await show(last.from);
    if (!last.changed) return;
  }
  await send({ action: "undo" });
}

export function canUndo() {
  return !!state.view?.canUndo || accepted.at(-1)?.to === state.index;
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
 * Whether the vertebra may be accepted. The reader is asked about all that accepting would settle unseen.
 * @param {number | null} level null for the whole image
 */
async function mayAccept(level) {
  const why = refusal("accept");
  if (why) toast(why);
  const where = (/** @type {(vertebra: Vertebra) => unknown} */ test) =>
    namesOf(levelsWhere(test).filter((each) => (level ?? each) === each));
  const rough = where((each) => each.undragged);
  // Accepting one doubtful name confirms them all.
  const doubted = where((each) => each.nameFlag) && namesOf(levelsWhere((each) => each.nameFlag));
  // A reader who accepts one vertebra is looking at it, but Enter may pass over a false fracture.
  const fractured =
    level === null &&
    !state.study.isClip &&
    where((each) => each.grade && each.flag && each.flag !== each.nameFlag && !each.touched);
  const isOutlined = !!where((each) => each.present && each.state !== "unreadable");
  const missing = level === null && !state.study.isClip ? where((each) => each.missing) : "";
  const questions = [
    state.view?.isUpsideDown &&
      where((each) => each.state === "predicted") && [
        "Accept an upside-down spine?",
        "The top level lies below the lowest. That is right only if the image is upside down.",
      ],
    rough && [
      "Accept mean shapes?",
      `You have not dragged every point of ${rough}. Heights there are partly a mean shape's, which hides fractures.`,
    ],
    doubted && [
      "Are the names right?",
      `The count of levels is in doubt at ${doubted}. Accept only if you have counted them.`,
    ],
    fractured && [
      "Accept flagged fractures?",
      `The fit is in doubt at ${fractured}, yet would count as a fracture there. Accept only if you have looked.`,
    ],
  ].filter((question) => !!question);
  const isRisky = questions.length > 0;
  if (missing && isOutlined)
    questions.push([
      `Accept without ${missing}?`,
      `Accept if the image does not show ${missing}. Otherwise go back, select the level and click its bone.`,
    ]);
  if (why || !questions.length) return !why;
  return confirmed(
    questions[0][0],
    questions.map(([, words]) => html("p", {}, words)),
    "Accept",
    isRisky,
  );
}

export async function acceptVertebra() {
  const { index, level } = state;
  if (level === null) return stepLevel(1);
  if (!(await mayAccept(level))) return;
  // The selection moves on at once, for a quick reader, and comes back if the vertebra was not accepted.
  const saved = send({ action: "accept", level });
  const after = state.view?.vertebrae.findIndex((each, lower) => lower > level && each.present) ?? -1;
  if (after >= 0) select(after);
  if (!(await saved) && index === state.index) select(level);
}

export async function acceptImage() {
  if (!(await mayAccept(null)) || !state.view) return;
  const { index, version, vertebrae } = state.view;
  const view = await send({ action: "accept" });
  if (!view || index !== state.index || state.study.isClip) return;
  // Among images that are all checked already, the reader is looking through them in turn.
  const looksThrough = vertebrae.every((vertebra) => vertebra.state !== "predicted") && !toCheck().length;
  const next = looksThrough ? neighbour(1) : (toCheck()[0] ?? index);
  if (next === index) return nextToCheck();
  accepted.push({ from: index, to: next, changed: view.version !== version, editsMade });
  await show(next);
}

export async function nextToCheck() {
  const [next] = toCheck();
  if (next !== undefined) return goTo(next);
  await refresh();
  toast(
    state.filter === "All"
      ? "No other image is left to check."
      : "No other image of this filter is left to check.",
  );
}

/** @param {number} amount */
export async function overrule(amount) {
  const { level } = state;
  if (level === null || !selected()?.present) return toast(SELECT_FIRST);
  if (selected()?.state === "unreadable") return toast("It is marked as unreadable. `U` takes that back.");
  if (ownGrade(selected()) === amount) return onSelected("grade", { amount: null });
  if (await mayAccept(level)) await onSelected("grade", { amount });
}

/** @param {Vertebra} [vertebra] */
export function ownGrade(vertebra) {
  return vertebra?.grades?.find(([reader]) => reader && reader === state.reader)?.[1];
}

export function toggleZoom() {
  if (state.framing === "vertebra") return frame("outlines");
  const [first] = levelsWhere((each) => each.present);
  if (first === undefined) return toast("There is no outline to zoom to yet. Scroll to zoom.");
  if (!selected()?.present) update({ level: first });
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
  await refresh(); // the last edit may have been the first outline
  if (state.status?.tracking) return toast("The clip is being tracked.");
  if (!state.overview.drawn?.length && !state.overview.joints)
    return toast("Outline a frame first, to track from.");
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
  await recover(true);
  if (state.unsent) return toast("An edit is not saved yet.");
  await refresh();
  const { counts } = state.status ?? {};
  const left = (counts?.unchecked ?? 0) + (counts?.begun ?? 0) + (counts?.empty ?? 0) + (counts?.unread ?? 0);
  const lines = [
    left > 0 &&
      `${counted(left, "image")} still to check. Outlines that no one has checked are marked as predicted.`,
    state.overview.outdated &&
      "The results do not have your last corrections or options, since you have not tracked again.",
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
  await recover(true);
  if (state.unsent) return toast("An edit is not saved yet.");
  update({ finished: true, playing: false });
  showEnd(null);
  showEnd(await post("finish").catch((error) => ({ problem: messageOf(error) })));
}

export function nextGraph() {
  const columns = Object.keys(state.overview.joints?.[0]?.[1] ?? {});
  if (columns.length) update({ graph: columns[(columns.indexOf(state.graph) + 1) % columns.length] });
}

export async function confirmNames() {
  if (await send({ action: "confirm_names" })) toast("The names are confirmed.");
}
