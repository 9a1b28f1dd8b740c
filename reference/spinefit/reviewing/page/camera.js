/** What part of the image the stage shows, and through which window of grey values. */

import { clamp, part } from "./dom.js";
import { windowFor } from "./picture.js";
import { outlineOf, shownPoints, state, update } from "./state.js";

/** @import { Point } from "./types.js" */

const MOST_ZOOM = 40;

function stageSize(id = "stage") {
  return [part(id).clientWidth, part(id).clientHeight];
}

/** @returns {(point: Point) => Point} from the image to the stage, or to another part */
export function projection({ x, y, zoom } = state.camera, id = "stage") {
  const [width, height] = stageSize(id);
  return (point) => [width / 2 + zoom * (point[0] - x), height / 2 + zoom * (point[1] - y)];
}

/**
 * @param {MouseEvent} event
 * @returns {Point} in the image
 */
export function placeOf(event) {
  const [stage, { x, y, zoom }] = [part("stage").getBoundingClientRect(), state.camera];
  const [across, down] = [
    event.clientX - stage.left - stage.width / 2,
    event.clientY - stage.top - stage.height / 2,
  ];
  return [x + across / zoom, y + down / zoom];
}

/**
 * @param {Point[]} points
 * @param {number} margin as a share of the longer side
 */
export function boxAround(points, margin = 0) {
  const [xs, ys] = [points.map((point) => point[0]), points.map((point) => point[1])];
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const more = margin * Math.max(right - left, bottom - top, 1);
  return { left: left - more, top: top - more, right: right + more, bottom: bottom + more };
}

/**
 * Show the whole image, the outlines or the selected vertebra. What is not there gives way to the next wider.
 * @param {typeof state.framing} framing
 */
export function frame(framing = state.framing) {
  const { picture, level } = state;
  if (!picture) return;
  const own = framing === "vertebra" && level !== null ? outlineOf(level) : [];
  const all = framing === "image" ? [] : shownPoints().filter((point) => !!point);
  const whole = { left: -0.5, top: -0.5, right: picture.width - 0.5, bottom: picture.height - 0.5 };
  const margin = state.study.isClip ? 0.3 : 0.1;
  const box = own.length ? boxAround(own, 0.9) : all.length ? boxAround(all, margin) : whole;
  const [width, height] = stageSize();
  const zoom = Math.min(width / (box.right - box.left), height / (box.bottom - box.top), MOST_ZOOM);
  const camera = { x: (box.left + box.right) / 2, y: (box.top + box.bottom) / 2, zoom };
  update({ framing, camera, greys: state.greys.manual ? state.greys : windowFor(picture, box) });
}

/** Set the window from what is in view. */
export function windowView() {
  const [[width, height], { x, y, zoom }] = [stageSize(), state.camera];
  const [across, down] = [width / 2 / zoom, height / 2 / zoom];
  const box = { left: x - across, top: y - down, right: x + across, bottom: y + down };
  if (state.picture) update({ greys: windowFor(state.picture, box) });
}

/**
 * @param {number} brighter as a share of the window's width
 * @param {number} harder the logarithm of the factor by which the window narrows
 */
export function adjustWindow(brighter, harder) {
  const { black, white } = state.greys;
  const middle = clamp((black + white) / 2 - brighter * (white - black), 0, 2 ** 16);
  const half = clamp(((white - black) / 2) * Math.exp(-harder), 0.5, 2 ** 16);
  update({ greys: { black: middle - half, white: middle + half, manual: true } });
}

/**
 * @param {number} factor
 * @param {Point} [fixed] the place in the image that stays where it is
 */
export function zoomBy(factor, fixed = [state.camera.x, state.camera.y]) {
  const { x, y, zoom } = state.camera;
  const least = state.picture
    ? stageSize()[1] / Math.max(state.picture.width, state.picture.height) / 2
    : zoom;
  const next = clamp(zoom * factor, Math.min(least, zoom), MOST_ZOOM);
  const kept = zoom / next;
  update({
    camera: { x: fixed[0] + kept * (x - fixed[0]), y: fixed[1] + kept * (y - fixed[1]), zoom: next },
  });
}

/**
 * Move the view by so many screen pixels. Its middle stays on the image.
 * @param {number} across
 * @param {number} down
 */
export function pan(across, down) {
  const { camera, picture } = state;
  if (!picture) return;
  const x = clamp(camera.x + across / camera.zoom, 0, picture.width);
  update({ camera: { x, y: clamp(camera.y + down / camera.zoom, 0, picture.height), zoom: camera.zoom } });
}

/** Keep the selected vertebra in view. */
export function followSelection() {
  if (state.level === null) return;
  const outline = outlineOf(state.level);
  // The bone of an absent level, which is now to be clicked, may lie beyond the others.
  if (!outline.length)
    return state.framing === "outlines" && shownPoints().some(Boolean) ? frame("image") : undefined;
  if (state.framing === "vertebra") return frame();
  const [[width, height], seen, box] = [
    stageSize(),
    boxAround(outline.map(projection())),
    boxAround(outline),
  ];
  if (seen.left < 0 || seen.top < 0 || seen.right > width || seen.bottom > height) {
    update({
      camera: { x: (box.left + box.right) / 2, y: (box.top + box.bottom) / 2, zoom: state.camera.zoom },
    });
  }
}
