/** An image at its full depth, and drawing the visible part of it through a window of grey values. */

import { request } from "./api.js";
import { clamp, part } from "./dom.js";
import { state } from "./state.js";

/** @typedef {{width: number, height: number, pixels: Uint16Array}} Grid */
/** @typedef {{width: number, height: number, grids: Grid[]}} Picture each grid is half as fine as the last */
/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */

const PICTURES_KEPT = 5;
const CLIPPED = 0.004; // the share of the pixels that an automatic window makes black, and also white

/** @type {Map<number, Promise<Picture>>} */
const pictures = new Map();

/** @param {number} index */
export function loadPicture(index) {
  const picture = pictures.get(index) ?? fetchPicture(index);
  pictures.delete(index);
  pictures.set(index, picture);
  picture.catch(() => pictures.delete(index));
  for (const old of [...pictures.keys()].slice(0, -PICTURES_KEPT)) pictures.delete(old);
  return picture;
}

/** @param {number} index */
async function fetchPicture(index) {
  const response = await request(`images/${index}/pixels`);
  const pixels = new Uint16Array(await response.arrayBuffer());
  const width = Number(response.headers.get("X-Width"));
  const height = pixels.length / width;
  return { width, height, grids: [{ width, height, pixels }] };
}

/** @param {Grid} grid */
function halved(grid) {
  const [width, height, fine] = [grid.width >> 1, grid.height >> 1, grid.pixels];
  const pixels = new Uint16Array(width * height);
  for (let y = 0, out = 0; y < height; y++) {
    for (let at = 2 * y * grid.width, below = at + grid.width, x = 0; x < width; x++, at += 2, below += 2) {
      pixels[out++] = (fine[at] + fine[at + 1] + fine[below] + fine[below + 1] + 2) >> 2;
    }
  }
  return { width, height, pixels };
}

/**
 * The grid's whole pixels that a box of the image touches.
 * @param {Grid} grid
 * @param {Box} box
 * @param {number} step image pixels to one of the grid's
 */
function cropOf(grid, box, step) {
  const across = (/** @type {number} */ x) => clamp(Math.floor(x / step), 0, grid.width);
  const down = (/** @type {number} */ y) => clamp(Math.floor(y / step), 0, grid.height);
  const [left, top] = [across(box.left - step), down(box.top - step)];
  return { left, top, width: across(box.right + 2 * step) - left, height: down(box.bottom + 2 * step) - top };
}

/**
 * The window that suits this part of the picture.
 * @param {Picture} picture
 * @param {Box} box
 */
export function windowFor(picture, box) {
  const [grid] = picture.grids;
  const { left, top, width, height } = cropOf(grid, box, 1);
  const stride = Math.ceil(Math.sqrt(width * height) / 150) || 1;
  const sample = [];
  for (let y = top; y < top + height; y += stride) {
    for (let x = left; x < left + width; x += stride) sample.push(grid.pixels[y * grid.width + x]);
  }
  const ranked = Uint16Array.from(sample).sort();
  const skipped = Math.floor(CLIPPED * ranked.length);
  const black = ranked[skipped] ?? 0;
  return { black, white: Math.max(ranked[ranked.length - 1 - skipped] ?? 0, black + 1), manual: false };
}

/**
 * Each grey value's opaque colour.
 * @param {{black: number, white: number}} greys
 * @param {boolean} inverted
 */
function colourTable({ black, white }, inverted) {
  const table = new Uint32Array(1 << 16);
  for (let value = 0; value < table.length; value++) {
    const shade = clamp(Math.round((255 * (value - black)) / (white - black)), 0, 255);
    table[value] = 0xff000000 | ((inverted ? 255 - shade : shade) * 0x010101);
  }
  return table;
}

const windowed = document.createElement("canvas");
/** @type {Map<string, unknown[]>} */
const painted = new Map();

export function paintPicture() {
  drawPicture("canvas", state.picture, state.camera, state.greys);
}

/**
 * @param {string} id of a canvas
 * @param {Picture | null} picture
 * @param {typeof state.camera} camera
 * @param {typeof state.greys} [greys] or else the window that suits what is in view
 */
export function drawPicture(id, picture, camera, greys) {
  const canvas = /** @type {HTMLCanvasElement} */ (part(id));
  const [across, down] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.round(side * devicePixelRatio),
  );
  const shows = [picture, ...Object.values(camera), greys, state.inverted, across, down];
  if (shows.every((each, place) => each === painted.get(id)?.[place])) return;
  painted.set(id, shows);
  Object.assign(canvas, { width: across, height: down });
  if (!picture) return;

  const zoom = camera.zoom * devicePixelRatio;
  const coarsest = Math.floor(Math.log2(Math.min(picture.width, picture.height)));
  const halvings = clamp(Math.floor(-Math.log2(zoom)), 0, coarsest);
  while (picture.grids.length <= halvings)
    picture.grids.push(halved(picture.grids[picture.grids.length - 1]));
  const [grid, step] = [picture.grids[halvings], 2 ** halvings];
  // A point's (0, 0) is the centre of the first pixel, and a canvas's is its corner.
  const [left, top] = [camera.x + 0.5 - across / 2 / zoom, camera.y + 0.5 - down / 2 / zoom];
  const box = { left, top, right: left + across / zoom, bottom: top + down / zoom };
  const crop = cropOf(grid, box, step);
  if (!crop.width || !crop.height) return;

  const data = new ImageData(crop.width, crop.height);
  const [colours, table, { pixels }] = [
    new Uint32Array(data.data.buffer),
    colourTable(greys ?? windowFor(picture, box), state.inverted),
    grid,
  ];
  for (let y = 0, out = 0; y < crop.height; y++) {
    const start = (crop.top + y) * grid.width + crop.left;
    for (let at = start; at < start + crop.width; at++) colours[out++] = table[pixels[at]];
  }
  Object.assign(windowed, { width: crop.width, height: crop.height });
  windowed.getContext("2d")?.putImageData(data, 0, 0);
  const context = canvas.getContext("2d");
  context?.setTransform(zoom * step, 0, 0, zoom * step, -left * zoom, -top * zoom);
  context?.drawImage(windowed, crop.left, crop.top);
}
