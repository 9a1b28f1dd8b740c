// docs/spec/geometry.md
import * as N from "./numbers.mjs";

export const apply = (pose, z) => N.plus(N.times(pose.factor, z), pose.shift);
export const applyAll = (pose, points) => points.map((z) => apply(pose, z));
export const invert = ({ factor, shift }) => ({
  factor: N.over([1, 0], factor),
  shift: N.over(N.scaled(shift, -1), factor),
});
export const compose = (second, first) => ({
  factor: N.times(second.factor, first.factor),
  shift: apply(second, first.shift),
});

export function fit(source, target, rigid = false) {
  const [u, v] = [source, target].map(N.centroid);
  const centred = source.map((z) => N.minus(z, u));
  const c = N.total(centred.map((z, l) => N.times(N.conjugate(z), N.minus(target[l], v))));
  const divisor = rigid ? N.length(c) : N.sum(centred.map(N.squared));
  const factor = N.squared(c) === 0 ? [1, 0] : N.scaled(c, 1 / divisor);
  return { factor, shift: N.minus(v, N.times(factor, u)) };
}

function bilinear(image, point) {
  const [right, bottom] = [image[0].length - 1, image.length - 1];
  const [x, y] = [N.clip(point[0], 0, right), N.clip(point[1], 0, bottom)];
  const [i, j] = [Math.floor(x), Math.floor(y)];
  const along = (row) => row[i] + (x - i) * (row[Math.min(i + 1, right)] - row[i]);
  return along(image[j]) + (y - j) * (along(image[Math.min(j + 1, bottom)]) - along(image[j]));
}

// The pixels that a square covers along one axis, each with its share of the side.
function cover(centre, side, count) {
  const width = Math.min(side, count);
  const start = N.clip(centre + 0.5 - width / 2, 0, count - width);
  const pixels = N.between(Math.floor(start), Math.min(Math.floor(start + width), count - 1));
  return pixels.map((i) => [i, (Math.min(i + 1, start + width) - Math.max(i, start)) / width]);
}

function squareMean(image, [x, y], side) {
  const across = cover(x, side, image[0].length);
  const along = (row) => N.sum(across.map(([i, share]) => share * row[i]));
  return N.sum(cover(y, side, image.length).map(([j, share]) => share * along(image[j])));
}

export function shown(image, pose, pixel) {
  const [point, scale] = [apply(pose, pixel), N.length(pose.factor)];
  return scale > 1 ? squareMean(image, point, scale) : bilinear(image, point);
}

export function integral(image) {
  const S = N.grid(image.length + 1, image[0].length + 1, () => 0);
  image.forEach((row, y) => row.forEach((v, x) => (S[y + 1][x + 1] = v + S[y][x + 1] + S[y + 1][x] - S[y][x])));
  return S;
}

export const box = (S, x, y, w, h) => S[y + h][x + w] - S[y + h][x] - S[y][x + w] + S[y][x];

export function spline(knots, steps, closed) {
  const n = knots.length;
  const isEnd = (k) => !closed && (k === 0 || k === n - 1);
  const neighbours = (j, k) => (j === (k + 1) % n) + (k === (j + 1) % n);
  const A = N.grid(n, n, (j, k) => 4 * (j === k) + (isEnd(k) ? 0 : neighbours(j, k)));
  const coordinates = N.transpose(knots).map((p) => {
    const m = N.solve(
      A,
      p.map((v, k) => (isEnd(k) ? 0 : 6 * (p.at(k - 1) - 2 * v + p[(k + 1) % n]))),
    );
    return N.range((closed ? n : n - 1) * steps + 1, (i) => {
      const [k, t] = [Math.floor(i / steps) % n, (i % steps) / steps];
      const next = (k + 1) % n;
      return (1 - t) * p[k] + t * p[next] - (t * (1 - t) * ((2 - t) * m[k] + (1 + t) * m[next])) / 6;
    });
  });
  return N.transpose(coordinates);
}

export function distance(point, polyline) {
  const toSegment = (end, k) => {
    const [step, away] = [N.minus(end, polyline[k]), N.minus(point, polyline[k])];
    return N.length(N.minus(away, N.scaled(step, N.clip(N.dot(away, step) / N.squared(step) || 0, 0, 1))));
  };
  return N.least(polyline.slice(1).map(toSegment));
}

export const operations = {
  apply_pose: ({ pose, points }) => ({ points: applyAll(pose, points) }),
  invert_pose: ({ pose }) => ({ pose: invert(pose) }),
  compose_poses: ({ first, second }) => ({ pose: compose(second, first) }),
  fit_pose: ({ source, target, rigid }) => ({ pose: fit(source, target, rigid) }),
  bilinear: ({ image, points }) => ({ values: points.map((p) => bilinear(image, p)) }),
  square_means: ({ image, points, side }) => ({ values: points.map((p) => squareMean(image, p, side)) }),
  resample: ({ image, pose, rows, columns }) => ({
    image: N.grid(rows, columns, (x, y) => shown(image, pose, [x, y])),
  }),
  integral_image({ image, width, height }) {
    const S = integral(image);
    const boxes = N.grid(S.length - height, S[0].length - width, (x, y) => box(S, x, y, width, height));
    return { integral: S, boxes };
  },
  sample_spline: ({ knots, steps, closed }) => ({ polyline: spline(knots, steps, closed) }),
  polyline_distances: ({ points, polyline }) => ({ distances: points.map((p) => distance(p, polyline)) }),
};
