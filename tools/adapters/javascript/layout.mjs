// What a layout says about points. The start of spine.md defines it.
import { average, range } from "./numbers.mjs";
import { centroid, distance, isPresent, pick, subtract, sumPoints } from "./points.mjs";

export const hasEndplates = (layout) => layout.vertebrae[0].upper.length > 0;
export const hasVertebra = (points, vertebra) => pick(points, vertebra.outline).every(isPresent);
export const outlineIndices = (vertebrae) => vertebrae.flatMap((vertebra) => vertebra.outline);

// SPINE-CENTRE and SPINE-CENTRE-CORNERS.
export function vertebraCentre(points, { outline, upper, lower }) {
  if (upper.length === 3) return centroid(pick(points, [upper[1], lower[1]]));
  return centroid(pick(points, upper.length === 2 ? [...upper, ...lower] : outline));
}

// The height of SPINE-HEIGHT and SCORE-UNIT.
export const meanHeight = (points, { upper, lower }) =>
  average(upper.map((index, pair) => distance(points[index], points[lower[pair]])));

export const downwards = (points, { upper, lower }) =>
  subtract(sumPoints(pick(points, lower)), sumPoints(pick(points, upper)));

export const backwards = (points, { upper, lower }) =>
  subtract(sumPoints(pick(points, [upper.at(-1), lower.at(-1)])), sumPoints(pick(points, [upper[0], lower[0]])));

// SPINE-COVER: the covered levels, the layout's index of each of the model's points, and a layout in the model's indices.
export function coverOf(layout, level, neighbours) {
  const levels = range(layout.vertebrae.length).filter((other) => Math.abs(other - level) <= neighbours);
  let first = 0;
  const vertebrae = pick(layout.vertebrae, levels).map(({ name, outline, upper, lower }) => {
    const renumber = (indices) => indices.map((index) => first + outline.indexOf(index));
    const vertebra = { name, outline: renumber(outline), upper: renumber(upper), lower: renumber(lower) };
    first += outline.length;
    return vertebra;
  });
  return { levels, indices: outlineIndices(pick(layout.vertebrae, levels)), layout: { vertebrae } };
}
