// A point [x, y] is also the complex number x + iy.
import { known, round, sum } from "./numbers.mjs";

export const add = (a, b) => [a[0] + b[0], a[1] + b[1]];
export const subtract = (a, b) => [a[0] - b[0], a[1] - b[1]];
export const scale = ([x, y], factor) => [x * factor, y * factor];
export const shrink = ([x, y], divisor) => [x / divisor, y / divisor];
export const multiply = (a, b) => [a[0] * b[0] - a[1] * b[1], a[1] * b[0] + a[0] * b[1]];
export const conjugate = ([x, y]) => [x, -y];
export const divide = (a, b) => shrink(multiply(a, conjugate(b)), squaredLength(b));

export const squaredLength = ([x, y]) => x * x + y * y;
export const length = (point) => Math.sqrt(squaredLength(point));
export const distance = (a, b) => length(subtract(a, b));
export const direction = (point) => shrink(point, length(point));
export const roundPoint = ([x, y]) => [round(x), round(y)];
export const isPresent = (point) => known(point).length === 2;

export const sumPoints = (points) => points.reduce(add, [0, 0]);
export const centroid = (points) => shrink(sumPoints(points), points.length);
export const squaredNorm = (points) => sum(points.map(squaredLength));
export const subtractShapes = (first, second) => first.map((point, index) => subtract(point, second[index]));
export const pick = (points, indices) => indices.map((index) => points[index]);

export function centred(points) {
  const middle = centroid(points);
  return points.map((point) => subtract(point, middle));
}
