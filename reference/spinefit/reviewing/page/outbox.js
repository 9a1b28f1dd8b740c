/** Edits go to the server one at a time. The browser keeps each until it is saved, even across a restart. */

import { Failure, get, messageOf, post } from "./api.js";
import { describe, retargeted } from "./conflicts.js";
import { askReader, toast } from "./dialogs.js";
import { show } from "./navigation.js";
import { isFitting, state, update } from "./state.js";

/** @import { Edit, View } from "./types.js" */
/** @import { Described } from "./conflicts.js" */
/** @typedef {Described & {stem: string, version: string, id: string, run: string}} Pending */

const RETRY_MS = 1500;
const QUEUED = ["place", "shift", "flip", "undo"];
const UNSIGNED = ["place", "fit", "flip", "undo", "redo"]; // these decide nothing, so they need no name
const TAB = crypto.randomUUID();

/** @type {Pending[]} */
const queue = [];
/** @type {Map<string, (view: View | null) => void>} */
const waiting = new Map();
let sending = false;

/** Rises with every edit, so that a view which was asked for before one can be ignored. */
export let editsMade = 0;

const prefix = () => `spinefit ${state.study.id} pending `;
const indexOf = (/** @type {Pending} */ { stem }) => state.study.stems.indexOf(stem);

function keep() {
  if (queue.length) localStorage.setItem(prefix() + TAB, JSON.stringify(queue));
  else localStorage.removeItem(prefix() + TAB);
  update({ unsent: queue.length, sending: queue[0]?.edit.action ?? "" });
}

/**
 * The edit with what every edit carries.
 * @param {Edit} edit
 */
export function signed(edit) {
  return { ...edit, reader: state.reader, facing: state.facing };
}

/**
 * Why the image on show cannot take such an edit now, or empty.
 * @param {string} action
 */
export function refusal(action) {
  if (state.blocked) return "Your last edit is not saved yet, so no other can be made.";
  if (state.loading) return "The image is still opening.";
  if (!state.view) return "This image cannot be opened, so it takes no edit.";
  // Clicks and steps that name the levels mean the same whatever the fit finds, so they wait their turn.
  const isUnseen = isFitting() && (state.predicting === state.index || !QUEUED.includes(action));
  return isUnseen ? "The outlines are being fitted. Try again once you see them." : "";
}

/**
 * Make an edit to the image on show.
 * @param {Edit} edit
 * @returns {Promise<View | null>} once it is saved, or null if it was refused
 */
export async function send(edit) {
  let why = refusal(edit.action);
  if (!why && !state.reader && !UNSIGNED.includes(edit.action) && !(await askReader()))
    why = "Nothing was changed, since a decision needs your name.";
  const { view, study } = state;
  if (why || !view) {
    toast(why);
    return null;
  }
  const [id, stem] = [crypto.randomUUID(), study.stems[view.index]];
  queue.push({ ...describe(signed(edit), view), stem, version: view.version, id, run: study.run });
  editsMade += 1;
  keep();
  flush();
  return new Promise((resolve) => waiting.set(id, resolve));
}

export function watchOutbox() {
  addEventListener("beforeunload", (event) => queue.length && event.preventDefault());
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== prefix() + TAB || newValue || !queue.length) return;
    discard();
    toast("Another tab has taken over your unsaved edit.");
  });
}

/**
 * Take over what other tabs have left unsaved. The server applies no edit twice, and none to other outlines.
 * @param {boolean} all or else only from tabs whose server has stopped
 */
export function recover(all) {
  const before = queue.length;
  for (const key of Object.keys(localStorage)) {
    if (!key.startsWith(prefix()) || key === prefix() + TAB) continue;
    /** @type {Pending[]} */
    const theirs = JSON.parse(localStorage.getItem(key) ?? "[]");
    // An edit of an image that has left the study waits for that to return.
    if (theirs.some((each) => indexOf(each) < 0 || (!all && each.run === state.study.run))) continue;
    queue.push(...theirs.map((each) => ({ ...each, run: state.study.run })));
    keep();
    localStorage.removeItem(key);
  }
  return queue.length > before && flush();
}

/** Show the image of a conflict as it is saved, and what the edit would make of it. */
export async function showConflict() {
  const [pending] = queue;
  await show(indexOf(pending));
  /** @type {View} */
  const view = await get(`images/${indexOf(pending)}`);
  const edit = retargeted(pending, view);
  const mine = edit && (await post(`images/${view.index}/preview`, edit).catch(() => null));
  if (pending === queue[0] && state.blocked?.conflict)
    update({ view, mine, preview: null, dragged: new Map() });
}

/** Apply the edit that met a conflict to the outlines on show. */
export function applyAnyway() {
  const edit = state.view && retargeted(queue[0], state.view);
  if (!state.view || !edit) return;
  Object.assign(queue[0], describe(edit, state.view), { version: state.view.version });
  update({ blocked: null, mine: null });
  flush();
}

/** Drop the unsaved edits, or only the first few. */
export function discard(count = queue.length) {
  for (let dropped = 0; dropped < count; dropped++) settle(null);
  update({ blocked: null, mine: null, preview: null, dragged: new Map() });
  flush();
}

async function flush() {
  if (sending) return;
  sending = true;
  while (queue.length && !state.blocked?.conflict) {
    const [{ version, id, edit, words }, index] = [queue[0], indexOf(queue[0])];
    try {
      /** @type {View} */
      const view = await post(`images/${index}/edit`, { ...edit, version, id });
      rebase(version, view);
      update({ blocked: null, ...(index === state.view?.index ? { view } : {}) });
      if (queue[0]?.id === id) settle(view);
    } catch (error) {
      const status = error instanceof Failure ? error.status : 0;
      if (queue[0]?.id !== id) continue;
      if (status === 422) {
        toast(messageOf(error));
        update({ blocked: null });
        settle(null);
      } else {
        const what = `${words} in ${state.study.names[index]}`;
        update({ blocked: { what, reason: messageOf(error), conflict: status === 409 } });
        if (status === 409)
          await showConflict().catch(() => {}); // the next poll tries again
        else setTimeout(flush, RETRY_MS);
        if (state.blocked) break;
      }
    }
  }
  sending = false;
}

/**
 * Edits that were made in quick succession all name the version from before the first of them.
 * @param {string} version
 * @param {View} view
 */
function rebase(version, view) {
  for (const pending of queue) {
    if (indexOf(pending) === view.index && pending.version === version) pending.version = view.version;
  }
}

/** @param {View | null} view */
function settle(view) {
  const [{ id }] = queue.splice(0, 1);
  editsMade += 1;
  keep();
  waiting.get(id)?.(view);
  waiting.delete(id);
}
