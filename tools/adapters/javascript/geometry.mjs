// geometry.md: poses, resampling and splines.
import { clip, column, dot, least, makeImage, range, solve } from "./numbers.mjs";
import {
  add,
  centred,
  centroid,
  conjugate,
  direction,
  distance,
  divide,
  length,
  multiply,
  scale,
  shrink,
  squaredLength,
  squaredNorm,
  subtract,
  sumPoints,
} from "./points.mjs";

export const applyPose = (pose, point) => add(multiply(pose.factor, point), pose.shift);
export const movePoints = (pose, points) => points.map((point) => applyPose(pose, point));
export const invertPose = ({ factor, shift }) => ({
  factor: divide([1, 0], factor),
  shift: divide(scale(shift, -1), factor),
});

// POSE-COMPOSE: the inner pose acts first.
export const composePoses = (outer, inner) => ({
  factor: multiply(outer.factor, inner.factor),
  shift: applyPose(outer, inner.shift),
});

// The pose with this factor that takes the source's centroid to the target's.
export const poseWithFactor = (factor, source, target) => ({
  factor,
  shift: subtract(centroid(target), multiply(factor, centroid(source))),
});

// POSE-FIT, POSE-RIGID and POSE-DEGENERATE.
export function fitPose(source, target, { rigid = false } = {}) {
  const [from, to] = [centred(source), centred(target)];
  const correlation = sumPoints(from.map((point, index) => multiply(conjugate(point), to[index])));
  if (squaredLength(correlation) === 0) return poseWithFactor([1, 0], source, target);
  return poseWithFactor(rigid ? direction(correlation) : shrink(correlation, squaredNorm(from)), source, target);
}

export const sizeOf = (image) => [image.length, image[0].length];

// IMAGE-BILINEAR and IMAGE-EDGE. Rounding up, not adding 1, keeps a pixel of weight 0 inside the image.
function bilinear(image, point) {
  const [rows, columns] = sizeOf(image);
  const [x, y] = [clip(point[0], 0, columns - 1), clip(point[1], 0, rows - 1)];
  const [across, down] = [x - Math.floor(x), y - Math.floor(y)];
  const alongRow = (row) => (1 - across) * row[Math.floor(x)] + across * row[Math.ceil(x)];
  return (1 - down) * alongRow(image[Math.floor(y)]) + down * alongRow(image[Math.ceil(y)]);
}

// IMAGE-SQUARE-EDGE along one axis: each pixel under the square, with its share of the side.
function coverage(centre, side, count) {
  const width = Math.min(side, count);
  const start = clip(centre + 0.5 - width / 2, 0, count - width); // Here pixel i runs from i to i + 1.
  const shares = [];
  for (let pixel = Math.floor(start); pixel < Math.min(start + width, count); pixel++) {
    shares.push([pixel, (Math.min(pixel + 1, start + width) - Math.max(pixel, start)) / width]);
  }
  return shares;
}

// IMAGE-SQUARE.
function squareMean(image, [x, y], side) {
  const [rows, columns] = sizeOf(image);
  const across = coverage(x, side, columns);
  let mean = 0;
  for (const [j, rowShare] of coverage(y, side, rows)) {
    for (const [i, columnShare] of across) mean += rowShare * columnShare * image[j][i];
  }
  return mean;
}

// IMAGE-RESAMPLE and IMAGE-SHRINK. The corner is the pixel of the reference frame that comes top left.
export function resample(image, pose, rows, columns, corner = [0, 0]) {
  const side = length(pose.factor);
  return makeImage(rows, columns, (x, y) => {
    const point = applyPose(pose, add(corner, [x, y]));
    return side > 1 ? squareMean(image, point, side) : bilinear(image, point);
  });
}

// IMAGE-INTEGRAL.
export function integralImage(image) {
  const [rows, columns] = sizeOf(image);
  const integral = makeImage(rows + 1, columns + 1, () => 0);
  for (let y = 0; y < rows; y++) {
    for (let x = 0; x < columns; x++) {
      integral[y + 1][x + 1] = image[y][x] + integral[y][x + 1] + integral[y + 1][x] - integral[y][x];
    }
  }
  return integral;
}

export const boxSum = (integral, x, y, width, height) =>
  integral[y + height][x + width] - integral[y + height][x] - integral[y][x + width] + integral[y][x];

// SPLINE-CLOSED and SPLINE-OPEN, for one coordinate of the knots.
function secondDerivatives(values, closed) {
  const count = values.length;
  const matrix = makeImage(count, count, (x, y) => (x === y ? 4 : 0));
  const rightSide = values.map(() => 0);
  for (const knot of closed ? range(count) : range(count).slice(1, -1)) {
    const [before, after] = [(knot + count - 1) % count, (knot + 1) % count];
    matrix[knot][before] += 1;
    matrix[knot][after] += 1;
    rightSide[knot] = 6 * (values[before] - 2 * values[knot] + values[after]);
  }
  return solve(matrix, rightSide);
}

// SPLINE-SAMPLE.
export function sampleSpline(knots, steps, closed) {
  const segments = closed ? knots.length : knots.length - 1;
  const axes = [0, 1].map((axis) => [column(knots, axis), secondDerivatives(column(knots, axis), closed)]);
  return range(segments * steps + 1).map((sample) => {
    const knot = Math.floor(sample / steps) % knots.length;
    const next = (knot + 1) % knots.length;
    const t = (sample % steps) / steps;
    return axes.map(([values, bends]) => {
      const bulge = (t * (1 - t) * ((2 - t) * bends[knot] + (1 + t) * bends[next])) / 6;
      return (1 - t) * values[knot] + t * values[next] - bulge;
    });
  });
}

function segmentDistance(point, start, end) {
  const along = subtract(end, start);
  if (squaredLength(along) === 0) return distance(point, start);
  const share = clip(dot(subtract(point, start), along) / squaredLength(along), 0, 1);
  return distance(point, add(start, scale(along, share)));
}

// SPLINE-DISTANCE.
export const polylineDistance = (point, polyline) =>
  least(polyline.map((start, index) => segmentDistance(point, start, polyline[index + 1] ?? start)));

export const operations = {
  apply_pose: ({ pose, points }) => ({ points: movePoints(pose, points) }),
  invert_pose: ({ pose }) => ({ pose: invertPose(pose) }),
  compose_poses: ({ first, second }) => ({ pose: composePoses(second, first) }),
  fit_pose: ({ source, target, rigid }) => ({ pose: fitPose(source, target, { rigid }) }),
  bilinear: ({ image, points }) => ({ values: points.map((point) => bilinear(image, point)) }),
  square_means: ({ image, points, side }) => ({ values: points.map((point) => squareMean(image, point, side)) }),
  resample: ({ image, pose, rows, columns }) => ({ image: resample(image, pose, rows, columns) }),
  integral_image({ image, width, height }) {
    const [rows, columns] = sizeOf(image);
    const integral = integralImage(image);
    const boxes = makeImage(rows - height + 1, columns - width + 1, (x, y) => boxSum(integral, x, y, width, height));
    return { integral, boxes };
  },
  sample_spline: ({ knots, steps, closed }) => ({ polyline: sampleSpline(knots, steps, closed) }),
  polyline_distances: ({ points, polyline }) => ({
    distances: points.map((point) => polylineDistance(point, polyline)),
  }),
};
