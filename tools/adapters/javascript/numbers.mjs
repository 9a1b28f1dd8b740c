// Lists, statistics and complex numbers. A point or a complex number is [x, y].

export const range = (count, make = (i) => i) => Array.from({ length: count }, (_, i) => make(i));
export const grid = (rows, columns, make) => range(rows, (y) => range(columns, (x) => make(x, y)));
export const between = (first, last) => range(last - first + 1, (i) => first + i);
export const round = (v) => Math.floor(v + 0.5);
export const clip = (v, low, high) => Math.min(Math.max(v, low), high);
export const sum = (values) => values.reduce((total, v) => total + v, 0);
export const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
export const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
export const dot = (u, v) => sum(u.map((value, i) => value * v[i]));
export const transpose = (rows) => rows[0].map((_, j) => rows.map((row) => row[j]));

// These three leave NaN out, and are NaN if nothing is left.
export const known = (values) => values.filter((v) => !Number.isNaN(v));
export const mean = (values) => sum(known(values)) / known(values).length;
export function quantile(values, share = 0.5) {
  const sorted = known(values).sort((a, b) => a - b);
  const place = share * (sorted.length - 1);
  return sorted[Math.floor(place)] + (place % 1) * (sorted[Math.ceil(place)] - sorted[Math.floor(place)]);
}

export const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
export const scaled = (a, k) => [a[0] * k, a[1] * k];
export const times = (a, b) => [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]];
export const conjugate = (a) => [a[0], -a[1]];
export const squared = (a) => a[0] * a[0] + a[1] * a[1];
export const length = (a) => Math.sqrt(squared(a));
export const over = (a, b) => scaled(times(a, conjugate(b)), 1 / squared(b));
export const direction = (a) => scaled(a, 1 / length(a));
export const total = (points) => points.reduce(plus, [0, 0]);
export const centroid = (points) => scaled(total(points), 1 / points.length);
export const isThere = (point) => !Number.isNaN(point[0]);
export const pick = (list, indices) => indices.map((i) => list[i]);
export const pairs = (vector) => range(vector.length / 2, (i) => vector.slice(2 * i, 2 * i + 2));

// x with A x = b, by elimination without pivots: enough for diagonally dominant or positive definite A.
export function solve(A, b) {
  const rows = A.map((row, i) => [...row, b[i]]);
  rows.forEach((_, i) => {
    const pivot = rows[i].map((v) => v / rows[i][i]);
    rows.forEach((row, k) => (rows[k] = k === i ? pivot : row.map((v, j) => v - row[i] * pivot[j])));
  });
  return rows.map((row) => row.at(-1));
}

// Where a rising function reaches 0, by bisection.
export function root(f, low, high) {
  for (let middle = (low + high) / 2; low < middle && middle < high; middle = (low + high) / 2) {
    if (f(middle) < 0) low = middle;
    else high = middle;
  }
  return high;
}
