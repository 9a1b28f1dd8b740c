// docs/spec/scores.md
import { distance, spline } from "./geometry.mjs";
import * as N from "./numbers.mjs";
import { derive, permutation } from "./random.mjs";
import { heightOf, isSpine } from "./spine.mjs";

const toPoints = (points, truth) => points.map((point, l) => N.length(N.minus(point, truth[l])));

function toCurve(points, truth) {
  const polyline = spline(truth, 16, true);
  return points.map((point) => distance(point, polyline));
}

function caseErrors({ layout, points, truth, spacings_mm }) {
  const inMm = !spacings_mm.some(Number.isNaN);
  const [unit, limit] = inMm ? ["mm", 2] : isSpine(layout) ? ["% height", 15] : ["px", 8];
  const errors = points.map((fitted, k) => {
    if (!isSpine(layout)) return toPoints(fitted, truth[k]).map((error) => error * (inMm ? spacings_mm[k] : 1));
    return layout.vertebrae.map((vertebra) => {
      const outlines = [fitted, truth[k]].map((shape) => N.pick(shape, vertebra.outline));
      const error = N.mean((vertebra.outline.length > 4 ? toCurve : toPoints)(...outlines));
      return error * (inMm ? spacings_mm[k] : 100 / heightOf(vertebra, truth[k]));
    });
  });
  return { errors, unit, limit };
}

function assignFolds({ patients, n_folds, seed }) {
  const names = [...new Set(patients)];
  const images = (name) => patients.filter((patient) => patient === name).length;
  const order = N.pick(names, permutation(derive(seed, 7), names.length)).sort((a, b) => images(b) - images(a));
  const [filled, foldOf] = [N.range(n_folds, () => 0), new Map()];
  for (const name of order) {
    foldOf.set(name, filled.indexOf(N.least(filled)));
    filled[foldOf.get(name)] += images(name);
  }
  return { folds: patients.map((patient) => foldOf.get(patient)) };
}

export const operations = {
  point_to_curve: ({ points, truth }) => ({ errors: toCurve(points, truth) }),
  case_errors: caseErrors,
  summarise_errors: ({ errors, limit }) => ({
    cases: N.known(errors).length,
    mean: N.mean(errors),
    median: N.quantile(errors),
    percent_over_limit: 100 * N.mean(N.known(errors).map((e) => Number(e > limit))),
    percent_area_under_cdf: 100 * N.mean(errors.map((e) => Math.max(0, 1 - e / (2 * limit)))),
  }),
  summarise_repeats: ({ values }) => ({
    mean: N.mean(values),
    deviation: Math.sqrt(N.sum(values.map((v) => (v - N.mean(values)) ** 2)) / (values.length - 1)),
  }),
  assign_folds: assignFolds,
};
