// scores.md. An error of NaN is no case.
import { polylineDistance, sampleSpline } from "./geometry.mjs";
import { hasEndplates, hasVertebra, meanHeight } from "./layout.mjs";
import { average, isKnown, known, least, median, range, sum } from "./numbers.mjs";
import { distance, pick } from "./points.mjs";
import { PURPOSE, derive, permutation } from "./random.mjs";

// SCORE-CURVE and SCORE-POLYLINE.
function pointToCurve(points, truth) {
  const polyline = sampleSpline(truth, 16, true);
  return points.map((point) => polylineDistance(point, polyline));
}

const pointToPoint = (points, truth) => points.map((point, index) => distance(point, truth[index]));

// SCORE-VERTEBRA and SCORE-CORNERS, in pixels.
function vertebraError(points, truth, vertebra) {
  if (!hasVertebra(points, vertebra) || !hasVertebra(truth, vertebra)) return NaN;
  const measure = vertebra.outline.length === 4 ? pointToPoint : pointToCurve;
  return average(measure(pick(points, vertebra.outline), pick(truth, vertebra.outline)));
}

// SCORE-UNIT. perPixel converts the error of one case of one image.
function chooseUnit(layout, truths, spacings) {
  if (spacings.every(isKnown)) return { unit: "mm", limit: 2, perPixel: (image) => spacings[image] };
  if (!hasEndplates(layout)) return { unit: "px", limit: 8, perPixel: () => 1 };
  return {
    unit: "% height",
    limit: 15,
    perPixel: (image, level) => 100 / meanHeight(truths[image], layout.vertebrae[level]),
  };
}

// SCORE-CASE.
function caseErrors(layout, fits, truths, spacings) {
  const { unit, limit, perPixel } = chooseUnit(layout, truths, spacings);
  const errors = fits.map((points, image) => {
    const inPixels = hasEndplates(layout)
      ? layout.vertebrae.map((vertebra) => vertebraError(points, truths[image], vertebra))
      : pointToPoint(points, truths[image]);
    return inPixels.map((error, index) => error * perPixel(image, index));
  });
  return { errors, unit, limit };
}

// SCORE-SUMMARY and SCORE-AREA-END.
const summariseErrors = (errors, limit) => ({
  cases: errors.length,
  mean: average(errors),
  median: median(errors),
  percent_over_limit: 100 * average(errors.map((error) => (error > limit ? 1 : 0))),
  percent_area_under_cdf: 100 * average(errors.map((error) => Math.max(0, 1 - error / (2 * limit)))),
});

// SCORE-REPEATS. One repeat gives 0/0, which is NaN as it should be.
function summariseRepeats(values) {
  const mean = average(values);
  return { mean, deviation: Math.sqrt(sum(values.map((value) => (value - mean) ** 2)) / (values.length - 1)) };
}

// SCORE-FOLDS. JavaScript's sort is stable, as the rule needs.
function assignFolds(patientOfImage, foldCount, seed) {
  const imageCounts = new Map();
  for (const patient of patientOfImage) imageCounts.set(patient, (imageCounts.get(patient) ?? 0) + 1);
  const shuffled = pick([...imageCounts], permutation(derive(seed, PURPOSE.folds), imageCounts.size));
  const foldSizes = range(foldCount).fill(0);
  const foldOfPatient = new Map();
  for (const [patient, count] of shuffled.sort((a, b) => b[1] - a[1])) {
    const fold = foldSizes.indexOf(least(foldSizes));
    foldOfPatient.set(patient, fold);
    foldSizes[fold] += count;
  }
  return patientOfImage.map((patient) => foldOfPatient.get(patient));
}

export const operations = {
  point_to_curve: ({ points, truth }) => ({ errors: pointToCurve(points, truth) }),
  case_errors: ({ layout, points, truth, spacings_mm }) => caseErrors(layout, points, truth, spacings_mm),
  summarise_errors: ({ errors, limit }) => summariseErrors(known(errors), limit),
  summarise_repeats: ({ values }) => summariseRepeats(values),
  assign_folds: ({ patients, n_folds, seed }) => ({ folds: assignFolds(patients, n_folds, seed) }),
};
