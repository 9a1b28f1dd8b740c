// docs/spec/algorithm1.md
import { apply, invert } from "./geometry.mjs";
import * as N from "./numbers.mjs";
import { constrain, fitShape, instance } from "./shape.mjs";

const votesAt = (map, corner, [x, y]) => map[y - corner[1]]?.[x - corner[0]] ?? 0;

export function plausibleStart({ model, points }) {
  const { pose, b } = fitShape(model, points);
  return { pose, start: instance(model, constrain(b, model.variances)) };
}

function discRadii({ d_search, r_t, k_r }) {
  const radii = [];
  for (let r = d_search; r >= r_t; r *= k_r) radii.push(r);
  return radii;
}

function findPeak(map, corner, point, r) {
  const [xs, ys] = point.map((v) => N.between(Math.floor(v - r), Math.ceil(v + r)));
  const away = (pixel) => N.squared(N.minus(pixel, point));
  const disc = ys.flatMap((y) => xs.map((x) => [x, y])).filter((pixel) => away(pixel) < r * r);
  const most = N.most(disc.map((pixel) => votesAt(map, corner, pixel)));
  const tied = disc.filter((pixel) => most > 0 && votesAt(map, corner, pixel) >= (1 - 1e-9) * most);
  const nearest = N.least(tied.map(away));
  return tied.find((pixel) => away(pixel) <= nearest + 1e-9);
}

function findPeaks({ maps, corners, points, radius }) {
  const peaks = points.map((point, l) => findPeak(maps[l], corners[l], point, radius));
  return { peaks: peaks.map((peak, l) => peak ?? points[l]), found: peaks.map(Boolean) };
}

const updatePoints = ({ model, pose, b, peaks, r_t }) =>
  instance(model, b).map((x, l) => {
    const residual = N.minus(apply(invert(pose), peaks[l]), x);
    return apply(pose, N.plus(x, N.scaled(residual, Math.min(1, r_t / N.length(residual)))));
  });

export function matchShape({ model, maps, corners, start, stage }) {
  let [points, found] = [start, start.map(() => true)];
  for (const radius of discRadii(stage)) {
    ({ peaks: points, found } = findPeaks({ maps, corners, points, radius }));
    if (!stage.shape_constraint) continue;
    const { pose, b } = fitShape(model, points);
    points = updatePoints({ model, pose, b: constrain(b, model.variances), peaks: points, r_t: stage.r_t });
  }
  return { points, found };
}

export const operations = {
  quality_of_fit: ({ maps, corners, points }) => ({
    quality: N.sum(points.map((point, l) => votesAt(maps[l], corners[l], point.map(N.round)))),
  }),
  plausible_start: plausibleStart,
  disc_radii: (input) => ({ radii: discRadii(input) }),
  find_peaks: findPeaks,
  update_points: (input) => ({ points: updatePoints(input) }),
  match_shape: matchShape,
};
