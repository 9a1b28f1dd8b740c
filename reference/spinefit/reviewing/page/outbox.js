/** Edits go to the server one at a time. The browser keeps each until it is saved, even across a restart. */

import { Failure, get, messageOf, post } from "./api.js";
import { toast } from "./dialogs.js";
import { isFitting, state, update } from "./state.js";

/** @import { Edit, View } from "./types.js" */
/** @typedef {{index: number, version: string, id: string, edit: Edit}} Pending */

const RETRY_MS = 1500;
const QUEUED = ["place", "shift", "flip", "undo"];
const TAB = crypto.randomUUID();

/** @type {Pending[]} */
const queue = [];
/** @type {Map<string, (view: View | null) => void>} */
const waiting = new Map();
let sending = false;

/** Rises with every edit, so that a view which was asked for before one can be ignored. */
export let editsMade = 0;

const prefix = () => `spinefit ${state.study.id} unsaved `;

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
 * Make an edit to the image on show.
 * @param {Edit} edit
 * @returns {Promise<View | null>} once it is saved, or null if it was refused
 */
export function send(edit) {
  if (!state.view || state.loading) return Promise.resolve(null);
  if (state.blocked) {
    toast("Your last edit is not saved yet, so no other can be made.");
    return Promise.resolve(null);
  }
  // Clicks and steps that name the levels mean the same whatever the fit finds, so they wait their turn.
  if (isFitting() && (state.predicting === state.index || !QUEUED.includes(edit.action))) {
    toast("The outlines are being fitted. Try again once you see them.");
    return Promise.resolve(null);
  }
  const id = crypto.randomUUID();
  queue.push({ index: state.view.index, version: state.view.version, id, edit: signed(edit) });
  editsMade += 1;
  keep();
  flush();
  return new Promise((resolve) => waiting.set(id, resolve));
}

/** Send what a closed tab or a stopped server left unsaved. The server refuses any that no longer fit. */
export function recover() {
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix()))) {
    queue.push(...JSON.parse(localStorage.getItem(key) ?? "[]"));
    localStorage.removeItem(key);
  }
  addEventListener("beforeunload", (event) => queue.length && event.preventDefault());
  keep();
  return flush();
}

/** Apply the edit that met a conflict to the outlines as they now are. */
export async function applyAnyway() {
  /** @type {View} */
  const view = await get(`images/${queue[0].index}`);
  rebase(queue[0].version, view);
  update({ blocked: null });
  flush();
}

export function discard() {
  while (queue.length) settle(null);
  update({ blocked: null, preview: null, dragged: new Map() });
}

async function flush() {
  if (sending) return;
  sending = true;
  while (queue.length && !state.blocked?.conflict) {
    const { index, version, id, edit } = queue[0];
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
        update({ blocked: { reason: messageOf(error), conflict: status === 409 } });
        if (status !== 409) setTimeout(flush, RETRY_MS);
        break;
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
    if (pending.index === view.index && pending.version === version) pending.version = view.version;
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
