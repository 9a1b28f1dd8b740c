// features.md: grey levels and Haar features. Every whole number here is below 2⁵³, so doubles hold it exactly.
import { boxSum, integralImage, sizeOf } from "./geometry.mjs";
import { clip, greatest, least, makeImage, range } from "./numbers.mjs";
import { integer } from "./random.mjs";

// GREY-FLAT and GREY-LEVELS.
export function toLevels(image) {
  const [low, high] = [least(image.map(least)), greatest(image.map(greatest))];
  const flat = high - low <= 1e-7 * Math.max(Math.abs(low), Math.abs(high));
  const level = (value) => (flat ? 0 : Math.floor((4095 * (value - low)) / (high - low) + 0.5 + 1e-6));
  return image.map((row) => row.map(level));
}

// GREY-CONTRAST, GREY-CONTRAST-EDGE and GREY-CONTRAST-OFF.
export function evenContrast(levels, radius) {
  if (radius === 0) return levels;
  const [rows, columns] = sizeOf(levels);
  const nearestLevel = (x, y) => levels[clip(y - radius, 0, rows - 1)][clip(x - radius, 0, columns - 1)];
  const padded = makeImage(rows + 2 * radius, columns + 2 * radius, nearestLevel);
  const sums = integralImage(padded);
  const squares = integralImage(padded.map((row) => row.map((level) => level * level)));
  const side = 2 * radius + 1;
  const count = side * side;
  return makeImage(rows, columns, (x, y) => {
    const total = boxSum(sums, x, y, side, side);
    const spread = Math.sqrt(count * boxSum(squares, x, y, side, side) - total * total + (16 * count) ** 2);
    return clip(Math.floor((512 * (count * levels[y][x] - total)) / spread + 2048.5), 0, 4095);
  });
}

// HAAR-TYPES: the cells' weights, laid out as the cells are.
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

// HAAR-KINDS.
function haarKinds({ cells, w_patch }) {
  const kind = (height, width, type) => {
    const [down, across] = sizeOf(TYPES[type]);
    return { height, width, type, blockWidth: across * width, blockHeight: down * height };
  };
  return cells
    .flatMap((height) => cells.flatMap((width) => TYPES.map((_, type) => kind(height, width, type))))
    .filter(({ blockWidth, blockHeight }) => blockWidth <= w_patch && blockHeight <= w_patch);
}

// HAAR-POOL.
export function haarPool(key, stage) {
  const kinds = haarKinds(stage);
  return range(stage.n_pool).map((feature) => {
    const kind = integer(key, 3 * feature, kinds.length);
    const x = integer(key, 3 * feature + 1, stage.w_patch + 1 - kinds[kind].blockWidth);
    const y = integer(key, 3 * feature + 2, stage.w_patch + 1 - kinds[kind].blockHeight);
    return [kind, x, y];
  });
}

// A patch is a window on an integral image, so that overlapping patches share the work. HAAR-CENTRE places it.
export function patchAt(integral, [x, y], side) {
  const reach = Math.floor(side / 2);
  return { integral, left: x - reach, top: y - reach };
}

export const wholePatch = (levels) => ({ integral: integralImage(levels), left: 0, top: 0 });

// HAAR-CELL and HAAR-TYPES: for each feature of the pool, a function from a patch to its value.
export function haarFeatures(pool, stage) {
  const kinds = haarKinds(stage);
  return pool.map(([kind, x, y]) => {
    const { width, height, type } = kinds[kind];
    const cells = TYPES[type].flatMap((weights, down) =>
      weights.map((weight, across) => ({ weight, x: x + across * width, y: y + down * height })),
    );
    return ({ integral, left, top }) => {
      let value = 0;
      for (const cell of cells) {
        value +=
          cell.weight * Math.floor(boxSum(integral, left + cell.x, top + cell.y, width, height) / (width * height));
      }
      return value;
    };
  });
}

export const operations = {
  to_levels: ({ image }) => ({ levels: toLevels(image) }),
  even_contrast: ({ levels, contrast_radius }) => ({ levels: evenContrast(levels, contrast_radius) }),
  haar_kinds: (stage) => ({ kinds: haarKinds(stage).map(({ height, width, type }) => [height, width, type]) }),
  haar_pool: ({ key, ...stage }) => ({ pool: haarPool(key, stage) }),
  haar_features({ patches, cells, pool }) {
    const features = haarFeatures(pool, { cells, w_patch: patches[0].length });
    return { features: patches.map(wholePatch).map((patch) => features.map((feature) => feature(patch))) };
  },
};
