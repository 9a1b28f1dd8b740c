/** The mouse, pen or finger on the stage: dragging points and vertebrae, clicking, panning and windowing. */

import { place, select } from "./actions.js";
import { post } from "./api.js";
import { adjustWindow, pan, placeOf, zoomBy } from "./camera.js";
import { toast } from "./dialogs.js";
import { part } from "./dom.js";
import { refusal, send, signed } from "./outbox.js";
import { gripOf } from "./outlines.js";
import {
  isFitting,
  lookOf,
  outlineOf,
  placingLevel,
  shownPoints,
  shownView,
  state,
  update,
} from "./state.js";

/** @import { Edit, Point } from "./types.js" */
/** @typedef {{level: number, point: number | null}} Target with no point, the whole vertebra */
/** @typedef {{slop?: number, move(event: PointerEvent): void, end?(): void, cancel?(): void, click?(event: PointerEvent): void}} Gesture */

const REACH = 11; // screen pixels within which a press takes a handle
const DRAG_SLOP = 3; // and within which it leaves the handle where it is
const CLICK_SLOP = 8; // and within which, anywhere else, it is still a click

/** @type {{gesture: Gesture, x: number, y: number, moved: boolean} | null} */
let press = null;
let placedAt = Number.NEGATIVE_INFINITY;

export function isPressed() {
  return !!press;
}

export function watchPointer() {
  const stage = part("stage");
  stage.addEventListener("pointerdown", (event) => {
    if (press) return;
    stage.setPointerCapture(event.pointerId);
    press = { gesture: gestureFor(event), x: event.clientX, y: event.clientY, moved: false };
  });
  stage.addEventListener("pointermove", (event) => {
    if (!press) return hover(event);
    press.moved ||=
      Math.hypot(event.clientX - press.x, event.clientY - press.y) > (press.gesture.slop ?? DRAG_SLOP);
    if (press.moved) press.gesture.move(event);
  });
  stage.addEventListener("pointerup", (event) => {
    if (press?.moved) press.gesture.end?.();
    else if (event.button === 0) press?.gesture.click?.(event);
    press = null;
  });
  stage.addEventListener("pointercancel", cancelGesture);
  stage.addEventListener("pointerleave", () => update({ hovered: null }));
  stage.addEventListener("dblclick", (event) => {
    const onHandle = (handleAt(event)?.point ?? null) !== null;
    if (!onHandle && event.timeStamp - placedAt > 600) place(null, placeOf(event));
  });
  stage.addEventListener("contextmenu", (event) => event.preventDefault());
  stage.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      zoomBy(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), placeOf(event)); // a pinch comes with Ctrl
    },
    { passive: false },
  );
}

export function cancelGesture() {
  press?.gesture.cancel?.();
  press = null;
}

/** @param {PointerEvent} event */
function hover(event) {
  const handle = handleAt(event);
  const hovered = state.armed ? null : (handle?.level ?? levelUnder(event));
  part("stage").dataset.over = handle ? (handle.point === null ? "grip" : "point") : "";
  if (hovered !== state.hovered) update({ hovered });
}

/** @param {MouseEvent} event */
function levelUnder(event) {
  const level = document.elementFromPoint(event.clientX, event.clientY)?.closest("#outlines [data-level]");
  return level ? Number(level.getAttribute("data-level")) : null;
}

/**
 * The nearest point or grip within reach.
 * @param {MouseEvent} event
 */
function handleAt(event) {
  const [view, points, [x, y]] = [shownView(), shownPoints(), placeOf(event)];
  if (!view || state.outlinesHidden || state.loading || state.armed || isFitting()) return null;
  /** @type {(Target & {at: Point | null})[]} */
  const handles = state.study.levels.flatMap(({ outline }, level) =>
    !["absent", "unreadable"].includes(lookOf(view.vertebrae[level]))
      ? [
          ...outline.map((point) => ({ level, point, at: points[point] })),
          { level, point: null, at: view.vertebrae[level].present ? gripOf(outlineOf(level, points)) : null },
        ]
      : [],
  );
  let [nearest, least] = [/** @type {Target | null} */ (null), REACH / state.camera.zoom];
  for (const handle of handles) {
    const distance = handle.at ? Math.hypot(handle.at[0] - x, handle.at[1] - y) : least;
    if (distance < least) [nearest, least] = [handle, distance];
  }
  return nearest;
}

/**
 * @param {PointerEvent} start
 * @returns {Gesture}
 */
function gestureFor(start) {
  let last = start;
  const step = (/** @type {PointerEvent} */ event) => {
    const moved = [event.clientX - last.clientX, event.clientY - last.clientY];
    last = event;
    return moved;
  };
  if (start.button === 2 || start.ctrlKey) {
    return {
      move(event) {
        const [across, down] = step(event);
        adjustWindow(-down / 400, across / 250);
      },
    };
  }
  const [handle, level] = [start.button === 0 ? handleAt(start) : null, levelUnder(start)];
  if (handle) return state.blocked ? { move: () => toast(refusal("drag")) } : dragging(handle, start);
  return {
    slop: CLICK_SLOP,
    move(event) {
      const [across, down] = step(event);
      pan(-across, -down);
    },
    click(event) {
      const placing = placingLevel();
      if (level !== null && !state.armed) return select(level);
      if (placing !== null) {
        placedAt = event.timeStamp;
        return place(placing, placeOf(event));
      }
      if (state.level !== null) return select(null);
      toast(refusal("drag") || "There is no outline there. To put one there, double-click the bone.");
    },
  };
}

/**
 * The handle follows the pointer at once. The server's previews, one at a time, bring the rest along.
 * @param {Target} target
 * @param {PointerEvent} start
 * @returns {Gesture}
 */
function dragging({ level, point }, start) {
  const [from, before, index] = [placeOf(start), shownPoints(), state.index];
  const moving = point === null ? state.study.levels[level].outline : [point];
  /** @type {Edit | null} */
  let edit = null;
  let [asking, over] = [false, false];
  update({ level, point });

  async function preview() {
    if (asking) return;
    asking = true;
    for (let asked = null; edit && asked !== edit && !over && !state.unsent; ) {
      asked = edit;
      const view = await post(`images/${index}/preview`, signed(asked)).catch(() => null);
      if (view && !over) update({ preview: view });
    }
    asking = false;
  }

  function clear() {
    over = true;
    if (!press?.moved || press.gesture === gesture) update({ preview: null, dragged: new Map() });
  }

  /** @type {Gesture} */
  const gesture = {
    move(event) {
      const [x, y] = placeOf(event);
      const shifted = (/** @type {Point | null} */ at) =>
        /** @type {Point} */ ([(at?.[0] ?? 0) + x - from[0], (at?.[1] ?? 0) + y - from[1]]);
      update({ dragged: new Map(moving.map((each) => [each, shifted(before[each])])) });
      edit =
        point === null
          ? { action: "move", level, at: shifted([0, 0]) }
          : { action: "drag", point, at: shifted(before[point]), alone: event.shiftKey };
      preview();
    },
    end() {
      over = true;
      if (edit) send(edit).then(clear);
    },
    cancel: clear,
  };
  return gesture;
}
