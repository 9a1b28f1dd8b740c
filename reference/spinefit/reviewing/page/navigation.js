/** Which image is on show, which comes next, and keeping up with the server. */

import { Failure, get, messageOf, post } from "./api.js";
import { frame } from "./camera.js";
import { toast } from "./dialogs.js";
import { clamp, part } from "./dom.js";
import { showEarlier } from "./earlier.js";
import { editsMade, showConflict, signed } from "./outbox.js";
import { loadPicture } from "./picture.js";
import { remembered, state, update } from "./state.js";

/** @import { Overview, Standing, Status, View } from "./types.js" */

/** @type {Record<string, (line: [Standing, number, number]) => boolean>} */
export const FILTERS = {
  All: () => true,
  "To check": ([standing]) => standing !== "checked" && standing !== "problem",
  Flagged: ([standing, flags]) => flags > 0 || standing === "problem",
  Fractured: ([, , grade]) => grade > 0,
  Checked: ([standing]) => standing === "checked",
};

/** The images that pass the filter, and the one on show. */
export function listed(filter = state.filter) {
  const { lines } = state.overview;
  return state.order.filter((index) => !lines || index === state.index || FILTERS[filter](lines[index]));
}

/** The other images that are still to be checked, from this one onwards and then from the start. */
export function toCheck() {
  const [images, { lines }] = [listed(), state.overview];
  const place = images.indexOf(state.index);
  const others = [...images.slice(place + 1), ...images.slice(0, place)];
  return others.filter((index) => !lines || FILTERS["To check"](lines[index]));
}

/** @param {number} by */
export function neighbour(by) {
  const images = listed();
  return images[clamp(images.indexOf(state.index) + by, 0, images.length - 1)];
}

/**
 * Go to an image that the reader has chosen.
 * @param {number} index
 */
export function goTo(index) {
  return state.blocked?.conflict ? toast("First apply or drop your unsaved edit.") : show(index);
}

/** @param {number} by */
export function stepImage(by) {
  if (neighbour(by) !== state.index) return goTo(neighbour(by));
  toast(`This is the ${by < 0 ? "first" : "last"} ${state.study.isClip ? "frame" : "image of the list"}.`);
}

let opening = false;

/**
 * Show an image. While one is loading, only the last that was asked for follows it.
 * @param {number} index
 */
export async function show(index) {
  if (index === state.index && state.view) return;
  part("toast").hidden = true; // it was about the last image
  update({ index, loading: true, preview: null, dragged: new Map(), armed: false, point: null });
  if (opening) return;
  opening = true;
  for (let asked = -1; asked !== state.index; ) {
    asked = state.index;
    await load(asked);
  }
  opening = false;
  update({ loading: false });
  if (state.view) remembered("image", state.study.stems[state.index]);
  const [first] = state.study.isClip ? [] : toCheck();
  for (const each of new Set([first, neighbour(1)])) if (each !== undefined) loadPicture(each);
  predict();
}

/** @param {number} index */
async function load(index) {
  showEarlier(state.comparing ? state.study.earlier[index][0] : undefined);
  try {
    const [view, picture] = await Promise.all([get(`images/${index}`), loadPicture(index)]);
    const continues = state.study.isClip && state.picture?.width === picture.width;
    update({ view, picture, problem: "" });
    if (!continues) {
      update({ greys: { ...state.greys, manual: false } });
      present(view);
    }
  } catch (error) {
    update({ view: null, picture: null, level: null, problem: messageOf(error) });
  }
}

/**
 * Frame new outlines, and select the level that needs the reader first.
 * @param {View} view
 */
export function present({ vertebrae }) {
  const flagged = vertebrae.findIndex((vertebra) => vertebra.flag && vertebra.present && !vertebra.rough);
  const empty = vertebrae.every((vertebra) => !vertebra.present && vertebra.state !== "unreadable");
  update({ level: empty ? 0 : flagged < 0 ? null : flagged, point: null });
  frame("outlines");
}

/** The image whose prediction last failed, which is left to the reader. */
let unpredictable = -1;

/**
 * Have the image on show outlined, one at a time. That is no edit of the reader's, and holds up none elsewhere.
 * @returns {Promise<void>}
 */
async function predict() {
  const { index, view, predicting, loading, unsent, dragged } = state;
  const isBusy = predicting !== null || loading || unsent || dragged.size;
  if (!view?.awaitsPrediction || isBusy || index === unpredictable) return;
  update({ predicting: index });
  const fitted = await post(`images/${index}/edit`, signed({ action: "predict" })).catch((error) => {
    unpredictable = index;
    toast(`${state.study.names[index]} was not fitted: ${messageOf(error)}`);
  });
  update({ predicting: null });
  if (index !== state.index || state.loading) return predict();
  if (!fitted) return;
  update({ view: fitted });
  present(fitted);
}

/**
 * Ask how the work stands, and take in what another tab or the background has changed.
 * @param {() => boolean} isBusy whether the reader is amid a gesture
 */
export async function refresh(isBusy = () => false) {
  const [index, made, before] = [state.index, editsMade, state.status];
  const upcoming = state.study.isClip ? [] : toCheck().slice(0, 2);
  try {
    /** @type {Status} */
    const status = await get(`status/${index}?${upcoming.map((each) => `next=${each}`).join("&")}`);
    if (status.run !== state.study.run) return location.reload(); // another tab has changed the levels
    if (status.revision !== before?.revision) takeOverview(await get("overview"));
    update({ status, outage: "" });
    if (state.blocked?.conflict) return await showConflict();
    if (!state.view || state.loading) return;
    const shown = state.view;
    /** @type {View} */
    const view = await get(`images/${index}`).catch(() => shown);
    if (index !== state.index || shown !== state.view || made !== editsMade || state.unsent || isBusy())
      return;
    update({ view });
    if (shown.points.some(Boolean)) return;
    if (view.points.some(Boolean)) present(view);
    else predict();
  } catch (error) {
    const isDown = error instanceof Failure && [0, 403].includes(error.status);
    update({
      outage: isDown
        ? "spinefit has stopped. Your edits are saved; run it again, and open the new address."
        : messageOf(error),
    });
  }
}

/**
 * Only the images that are still ahead are sorted again, so that going back leads where it did before.
 * @param {Overview} overview
 */
export function takeOverview(overview) {
  const fresh = overview.order ?? state.order;
  const passed = new Set(
    state.view && overview.order ? state.order.slice(0, state.order.indexOf(state.index) + 2) : [],
  );
  update({ overview, order: [...passed, ...fresh.filter((index) => !passed.has(index))] });
}

/** The facing of the last outlines is the best guess for the next mean shapes. */
export function learnFacing() {
  const facing = state.view?.facing;
  if (facing && facing !== state.facing) {
    state.facing = facing;
    remembered("facing", facing);
  }
}
