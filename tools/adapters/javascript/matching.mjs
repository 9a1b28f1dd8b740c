// algorithm1.md: matching the shape model to the votes, which are { maps, corners }.
import { constrainShape } from "./ellipsoid.mjs";
import { applyPose, invertPose } from "./geometry.mjs";
import { column, greatest, least, sum } from "./numbers.mjs";
import { add, length, roundPoint, scale, squaredLength, subtract } from "./points.mjs";
import { fitShape, shapeInstance } from "./shape.mjs";

// MATCH-QUALITY and MATCH-QUALITY-PIXEL.
function qualityOfFit({ maps, corners }, points) {
  const cells = points.map((point, index) => subtract(roundPoint(point), corners[index]));
  return sum(cells.map(([x, y], index) => maps[index][y]?.[x] ?? 0));
}

// MATCH-FIT.
function fitWithinLimits(model, points) {
  const { pose, b } = fitShape(model, points);
  return { pose, b: constrainShape(b, model.variances) };
}

// MATCH-START.
export function plausibleStart(model, points) {
  const { pose, b } = fitWithinLimits(model, points);
  return { pose, start: shapeInstance(model, b) };
}

// MATCH-RADII.
function discRadii({ d_search, r_t, k_r }) {
  const radii = [];
  for (let radius = d_search; radius >= r_t; radius *= k_r) radii.push(radius);
  return radii;
}

// MATCH-PEAK to MATCH-TIE-ORDER. Returns undefined if the disc holds no votes.
function findPeak(map, corner, point, radius) {
  const disc = []; // In reading order, which settles the last tie.
  for (const [y, row] of map.entries()) {
    for (const [x, votes] of row.entries()) {
      const pixel = add(corner, [x, y]);
      const squaredDistance = squaredLength(subtract(pixel, point));
      if (votes > 0 && squaredDistance < radius * radius) disc.push({ pixel, votes, squaredDistance });
    }
  }
  const most = greatest(column(disc, "votes"));
  const tied = disc.filter(({ votes }) => votes >= (1 - 1e-9) * most);
  const nearest = least(column(tied, "squaredDistance"));
  return tied.find(({ squaredDistance }) => squaredDistance <= nearest + 1e-9)?.pixel;
}

// MATCH-EMPTY.
function findPeaks({ maps, corners }, points, radius) {
  const peaks = points.map((point, index) => findPeak(maps[index], corners[index], point, radius));
  return { peaks: peaks.map((peak, index) => peak ?? points[index]), found: peaks.map(Boolean) };
}

// MATCH-RESIDUAL and MATCH-UPDATE.
function updatePoints(model, { pose, b }, peaks, longestResidual) {
  const inverse = invertPose(pose);
  return shapeInstance(model, b).map((point, index) => {
    const residual = subtract(applyPose(inverse, peaks[index]), point);
    const share = length(residual) > longestResidual ? longestResidual / length(residual) : 1;
    return applyPose(pose, add(point, scale(residual, share)));
  });
}

// MATCH-LOOP and MATCH-FREE.
export function matchShape(model, votes, start, stage) {
  let result = { points: start, found: start.map(() => true) };
  for (const radius of discRadii(stage)) {
    const { peaks, found } = findPeaks(votes, result.points, radius);
    const points = stage.shape_constraint
      ? updatePoints(model, fitWithinLimits(model, peaks), peaks, stage.r_t)
      : peaks;
    result = { points, found };
  }
  return result;
}

export const operations = {
  quality_of_fit: ({ points, ...votes }) => ({ quality: qualityOfFit(votes, points) }),
  plausible_start: ({ model, points }) => plausibleStart(model, points),
  disc_radii: (stage) => ({ radii: discRadii(stage) }),
  find_peaks: ({ points, radius, ...votes }) => findPeaks(votes, points, radius),
  update_points: ({ model, pose, b, peaks, r_t }) => ({ points: updatePoints(model, { pose, b }, peaks, r_t) }),
  match_shape: ({ model, start, stage, ...votes }) => matchShape(model, votes, start, stage),
};
