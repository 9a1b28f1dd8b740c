// shape-model.md. A model is { mean, modes, variances }, and modes has two rows a point and a column a mode.
import { fitPose, invertPose, movePoints } from "./geometry.mjs";
import { column, dot, range, sum } from "./numbers.mjs";
import {
  centred,
  centroid,
  direction,
  multiply,
  shrink,
  squaredLength,
  squaredNorm,
  subtractShapes,
} from "./points.mjs";

// SHAPE-INSTANCE, in the model's own frame.
export const shapeInstance = ({ mean, modes }, b) =>
  mean.map(([x, y], point) => [x + dot(modes[2 * point], b), y + dot(modes[2 * point + 1], b)]);

// SHAPE-PROJECT.
function projectShape({ mean, modes, variances }, points) {
  const deviation = subtractShapes(points, mean).flat();
  return variances.map((_, mode) => dot(column(modes, mode), deviation));
}

// SHAPE-ALIGN.
const alignShape = (mean, points) => movePoints(invertPose(fitPose(mean, points)), points);

// SHAPE-FIT.
export const fitShape = (model, points) => ({
  pose: fitPose(model.mean, points),
  b: projectShape(model, alignShape(model.mean, points)),
});

// SHAPE-MOVE.
export function moveShapeModel({ mean, modes, variances }, pose) {
  const turn = direction(pose.factor);
  const turnedRows = (point) => {
    const turned = variances.map((_, mode) => multiply(turn, [modes[2 * point][mode], modes[2 * point + 1][mode]]));
    return [column(turned, 0), column(turned, 1)];
  };
  return {
    mean: movePoints(pose, mean),
    modes: range(mean.length).flatMap(turnedRows),
    variances: variances.map((variance) => variance * squaredLength(pose.factor)),
  };
}

function standardise(shape) {
  const points = centred(shape);
  const norm = Math.sqrt(squaredNorm(points));
  return points.map((point) => shrink(point, norm));
}

// SHAPE-MEAN.
export function procrustesMean(shapes) {
  const first = standardise(shapes[0]);
  let mean = first;
  for (let rounds = 0, moved = Infinity; rounds < 100 && moved >= 1e-13; rounds++) {
    const aligned = shapes.map((shape) => alignShape(mean, shape));
    const averaged = standardise(mean.map((_, point) => centroid(column(aligned, point))));
    const { factor } = fitPose(averaged, first, { rigid: true });
    const next = averaged.map((point) => multiply(factor, point));
    moved = Math.sqrt(squaredNorm(subtractShapes(next, mean)));
    mean = next;
  }
  return mean;
}

// Turns two vectors in their own plane until they are orthogonal, and says whether they needed it.
function rotateApart(first, second) {
  const [firstSquared, secondSquared, product] = [dot(first, first), dot(second, second), dot(first, second)];
  if (Math.abs(product) <= 1e-15 * Math.sqrt(firstSquared * secondSquared)) return false;
  const angle = Math.atan((2 * product) / (firstSquared - secondSquared)) / 2;
  const [cosine, sine] = [Math.cos(angle), Math.sin(angle)];
  first.forEach((value, index) => {
    first[index] = cosine * value + sine * second[index];
    second[index] = cosine * second[index] - sine * value;
  });
  return true;
}

// Jacobi's singular value decomposition. Rotations keep Σ d dᵀ, so once the vectors are orthogonal they are its
// eigenvectors. Never forming that matrix keeps the noise below the threshold of SHAPE-NOISE.
function orthogonalise(vectors) {
  for (let sweep = 0, rotated = true; sweep < 60 && rotated; sweep++) {
    rotated = false;
    for (const [index, first] of vectors.entries()) {
      for (const second of vectors.slice(index + 1)) rotated = rotateApart(first, second) || rotated;
    }
  }
  return vectors;
}

// SHAPE-PCA, SHAPE-NOISE and SHAPE-KEPT.
function principalModes(deviations, divisor, varianceKept, mean) {
  const candidates = orthogonalise(deviations.map((deviation) => deviation.flat()))
    .map((vector) => ({ vector, variance: dot(vector, vector) / divisor }))
    .filter(({ variance }) => variance > 1e-18 * squaredNorm(mean))
    .sort((a, b) => b.variance - a.variance);
  const variances = column(candidates, "variance");
  const kept = candidates.filter((_, mode) => sum(variances.slice(0, mode)) < varianceKept * sum(variances));
  return {
    modes: range(2 * mean.length).map((row) =>
      kept.map(({ vector, variance }) => vector[row] / Math.sqrt(variance * divisor)),
    ),
    variances: column(kept, "variance"),
  };
}

// SHAPE-COVARIANCE. The mean is an argument because a level turns and scales its own.
export function buildShapeModel(mean, shapes, varianceKept) {
  const deviations = shapes.map((shape) => subtractShapes(alignShape(mean, shape), mean));
  return { mean, ...principalModes(deviations, Math.max(shapes.length - 1, 1), varianceKept, mean) };
}

export const operations = {
  shape_instance: ({ model, b, pose }) => ({ points: movePoints(pose, shapeInstance(model, b)) }),
  project_shape: ({ model, points }) => ({ b: projectShape(model, points) }),
  fit_shape: ({ model, points }) => fitShape(model, points),
  move_shape_model: ({ model, pose }) => moveShapeModel(model, pose),
  align_shape: ({ mean, points }) => ({ points: alignShape(mean, points) }),
  procrustes_mean: ({ shapes }) => ({ mean: procrustesMean(shapes) }),
  principal_modes: ({ deviations, divisor, variance_kept, mean }) =>
    principalModes(deviations, divisor, variance_kept, mean),
  build_shape_model: ({ shapes, variance_kept }) => buildShapeModel(procrustesMean(shapes), shapes, variance_kept),
};
