// The conventions of docs/spec/README.md, and the arithmetic that JavaScript lacks.

export const round = (value) => Math.floor(value + 0.5);
export const clip = (value, low, high) => Math.min(Math.max(value, low), high);

export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const makeImage = (rows, columns, valueAt) => range(rows).map((y) => range(columns).map((x) => valueAt(x, y)));
export const column = (rows, index) => rows.map((row) => row[index]);

// Not Math.min(...values), which overflows the stack on a long list.
export const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
export const greatest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
export const sum = (values) => values.reduce((a, b) => a + b, 0);
export const average = (values) => sum(values) / values.length;
export const dot = (first, second) => sum(first.map((value, index) => value * second[index]));

export const isKnown = (value) => !Number.isNaN(value);
export const known = (values) => values.filter(isKnown);

// Leaves NaN out, and interpolates linearly.
export function quantile(values, share) {
  const sorted = known(values).sort((a, b) => a - b);
  if (sorted.length === 0) return NaN;
  const position = share * (sorted.length - 1);
  const below = Math.floor(position);
  return sorted[below] + (position - below) * (sorted[Math.ceil(position)] - sorted[below]);
}

export const median = (values) => quantile(values, 0.5);

// Finds where a rising function crosses 0, to the last bit.
export function bisect(rising, low, high) {
  for (;;) {
    const middle = (low + high) / 2;
    if (!(low < middle && middle < high)) return middle;
    if (rising(middle) < 0) low = middle;
    else high = middle;
  }
}

// Gaussian elimination. Our matrices are positive definite, so it needs no pivoting.
export function solve(matrix, rightSide) {
  const rows = matrix.map((row, index) => [...row, rightSide[index]]);
  for (const [pivot, pivotRow] of rows.entries()) {
    for (const row of rows.filter((other) => other !== pivotRow)) {
      const ratio = row[pivot] / pivotRow[pivot];
      pivotRow.forEach((value, index) => (row[index] -= ratio * value));
    }
  }
  return rows.map((row, index) => row.at(-1) / row[index]);
}
