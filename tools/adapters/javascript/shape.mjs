// docs/spec/shape-model.md and ellipsoid.md
import { applyAll, fit, invert } from "./geometry.mjs";
import * as N from "./numbers.mjs";

const difference = (shape, mean) => shape.map((z, l) => N.minus(z, mean[l]));
const asColumns = (vectors, mean) => N.grid(2 * mean.length, vectors.length, (k, i) => vectors[k][i]);

export const instance = ({ mean, modes }, b) => N.pairs(mean.flat().map((v, i) => v + N.dot(modes[i], b)));
const project = ({ mean, modes }, x) => N.transpose(modes).map((p) => N.dot(p, difference(x, mean).flat()));
export const align = (mean, shape) => applyAll(invert(fit(mean, shape)), shape);
export const fitShape = (model, y) => ({ pose: fit(model.mean, y), b: project(model, align(model.mean, y)) });

export function move({ mean, modes, variances }, pose) {
  const turn = (mode) => N.pairs(mode).flatMap((z) => N.times(z, N.direction(pose.factor)));
  return {
    mean: applyAll(pose, mean),
    modes: asColumns(N.transpose(modes).map(turn), mean),
    variances: variances.map((v) => v * N.squared(pose.factor)),
  };
}

function standardise(shape) {
  const centre = N.centroid(shape);
  const centred = shape.map((z) => N.minus(z, centre));
  return centred.map((z) => N.scaled(z, 1 / Math.hypot(...centred.flat())));
}

export function procrustesMean(shapes) {
  const first = standardise(shapes[0]);
  let mean = first;
  for (let round = 0, moved = Infinity; round < 100 && moved >= 1e-13; round++) {
    const m = standardise(N.transpose(shapes.map((shape) => align(mean, shape))).map(N.centroid));
    const next = applyAll({ factor: fit(m, first, true).factor, shift: [0, 0] }, m);
    [moved, mean] = [Math.hypot(...difference(next, mean).flat()), next];
  }
  return mean;
}

// One-sided Jacobi: turning pairs of vectors keeps Σ d dᵀ, and ends with its eigenvectors times √λ.
function orthogonalise(vectors) {
  const d = [...vectors];
  for (let sweep = 0; sweep < 30; sweep++) {
    for (let i = 0; i < d.length; i++) {
      for (let j = 0; j < i; j++) {
        const [u, v] = [d[i], d[j]];
        const angle = Math.atan((2 * N.dot(u, v)) / (N.dot(u, u) - N.dot(v, v))) / 2 || 0;
        const [c, s] = [Math.cos(angle), Math.sin(angle)];
        d[i] = u.map((value, k) => c * value + s * v[k]);
        d[j] = u.map((value, k) => c * v[k] - s * value);
      }
    }
  }
  return d.sort((u, v) => N.dot(v, v) - N.dot(u, u));
}

function principalModes({ mean, deviations, divisor, variance_kept }) {
  const variance = (d) => N.dot(d, d) / divisor;
  const noise = 1e-18 * N.sum(mean.map(N.squared));
  const real = orthogonalise(deviations.map((d) => d.flat())).filter((d) => variance(d) > noise);
  const all = real.map(variance);
  const kept = real.filter((_, k) => N.sum(all.slice(0, k)) < variance_kept * N.sum(all));
  const modes = kept.map((d) => d.map((v) => v / Math.hypot(...d)));
  return { mean, modes: asColumns(modes, mean), variances: kept.map(variance) };
}

export function modelAbout(mean, shapes, variance_kept) {
  const deviations = shapes.map((shape) => difference(align(mean, shape), mean));
  return principalModes({ mean, deviations, divisor: Math.max(shapes.length - 1, 1), variance_kept });
}

const mahalanobis = (b, variances) => N.sum(b.map((v, i) => (v * v) / variances[i]));

function chiSquaredQuantile(probability, degrees) {
  const a = degrees / 2;
  let logGamma = degrees % 2 ? Math.log(Math.PI) / 2 : 0; // of a + 1
  for (let k = a; k > 0; k--) logGamma += Math.log(k);
  const cdf = (h) => {
    let [total, term] = [0, Math.exp(a * Math.log(h) - h - logGamma)];
    for (let j = 1; total + term > total; j++) [total, term] = [total + term, (term * h) / (a + j)];
    return total;
  };
  return degrees && N.root((x) => cdf(x / 2) - probability, 0, 3 * degrees + 100);
}

function limitToEllipsoid(b, variances, limit) {
  if (mahalanobis(b, variances) <= limit) return b;
  const shrunk = (mu) => b.map((v, i) => (v * variances[i]) / (variances[i] + mu));
  const bound = Math.sqrt(N.sum(b.map((v, i) => variances[i] * v * v)) / limit);
  return shrunk(N.root((mu) => limit - mahalanobis(shrunk(mu), variances), 0, bound));
}

export const constrain = (b, variances) => limitToEllipsoid(b, variances, chiSquaredQuantile(0.98, b.length));

export const operations = {
  shape_instance: ({ model, b, pose }) => ({ points: applyAll(pose, instance(model, b)) }),
  project_shape: ({ model, points }) => ({ b: project(model, points) }),
  fit_shape: ({ model, points }) => fitShape(model, points),
  move_shape_model: ({ model, pose }) => move(model, pose),
  align_shape: ({ mean, points }) => ({ points: align(mean, points) }),
  procrustes_mean: ({ shapes }) => ({ mean: procrustesMean(shapes) }),
  principal_modes: principalModes,
  build_shape_model: ({ shapes, variance_kept }) => modelAbout(procrustesMean(shapes), shapes, variance_kept),
  mahalanobis: ({ b, variances }) => ({ squared: mahalanobis(b, variances) }),
  chi_squared_quantile: ({ probability, degrees }) => ({ quantile: chiSquaredQuantile(probability, degrees) }),
  limit_to_ellipsoid: ({ b, variances, limit }) => ({ b: limitToEllipsoid(b, variances, limit) }),
  constrain_shape: ({ b, variances }) => ({ b: constrain(b, variances) }),
  limit_to_box: ({ b, variances }) => ({
    b: variances.map(Math.sqrt).map((deviation, i) => N.clip(b[i], -3 * deviation, 3 * deviation)),
  }),
};
