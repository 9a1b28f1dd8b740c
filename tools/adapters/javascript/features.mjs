// docs/spec/features.md
import { box, integral } from "./geometry.mjs";
import * as N from "./numbers.mjs";
import { integer } from "./random.mjs";

const TYPES = [
  [[1]],
  [[1, -1]],
  [[1], [-1]],
  [[1, -2, 1]],
  [[1], [-2], [1]],
  [
    [1, -1],
    [-1, 1],
  ],
];

export function toLevels(image) {
  const [lo, hi] = [N.least(image.flat()), N.most(image.flat())];
  const flat = hi - lo <= 1e-7 * Math.max(Math.abs(lo), Math.abs(hi));
  return image.map((row) => row.map((v) => (flat ? 0 : Math.floor((4095 * (v - lo)) / (hi - lo) + 0.5 + 1e-6))));
}

export function evenContrast(levels, R) {
  if (R === 0) return levels;
  const [rows, columns, side] = [levels.length, levels[0].length, 2 * R + 1];
  const at = (x, y) => levels[N.clip(y - R, 0, rows - 1)][N.clip(x - R, 0, columns - 1)];
  const sums = [1, 2].map((power) => integral(N.grid(rows + 2 * R, columns + 2 * R, (x, y) => at(x, y) ** power)));
  return N.grid(rows, columns, (x, y) => {
    const [K, A, B] = [side * side, ...sums.map((S) => box(S, x, y, side, side))];
    const evened = (512 * (K * levels[y][x] - A)) / Math.sqrt(K * B - A * A + (16 * K) ** 2);
    return N.clip(Math.floor(evened + 2048.5), 0, 4095);
  });
}

const block = ([h, w, type]) => [w * TYPES[type][0].length, h * TYPES[type].length];

export const haarKinds = ({ cells, w_patch }) =>
  cells
    .flatMap((h) => cells.flatMap((w) => TYPES.map((_, type) => [h, w, type])))
    .filter((kind) => Math.max(...block(kind)) <= w_patch);

export function haarPool(key, stage) {
  const kinds = haarKinds(stage);
  return N.range(stage.n_pool, (j) => {
    const kind = integer(key, 3 * j, kinds.length);
    return [kind, ...block(kinds[kind]).map((size, k) => integer(key, 3 * j + 1 + k, stage.w_patch + 1 - size))];
  });
}

// S is an integral image, in which the patch's top-left pixel is (left, top).
export function haarValue(S, kinds, [kind, x, y], [left, top] = [0, 0]) {
  const [h, w, type] = kinds[kind];
  const cell = (i, j) => Math.floor(box(S, left + x + i * w, top + y + j * h, w, h) / (w * h));
  return N.sum(TYPES[type].map((row, j) => N.sum(row.map((weight, i) => weight * cell(i, j)))));
}

export function haarFeatures(patches, cells, pool) {
  const kinds = haarKinds({ cells, w_patch: patches[0].length });
  return patches.map(integral).map((S) => pool.map((feature) => haarValue(S, kinds, feature)));
}

export const patchCorner = (pixel, w_patch) => pixel.map((v) => v - Math.floor(w_patch / 2));

export const operations = {
  to_levels: ({ image }) => ({ levels: toLevels(image) }),
  even_contrast: ({ levels, contrast_radius }) => ({ levels: evenContrast(levels, contrast_radius) }),
  haar_kinds: (input) => ({ kinds: haarKinds(input) }),
  haar_pool: (input) => ({ pool: haarPool(input.key, input) }),
  haar_features: ({ patches, cells, pool }) => ({ features: haarFeatures(patches, cells, pool) }),
};
