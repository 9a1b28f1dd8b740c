// docs/spec/spine.md. A vertebra's indices refer to the points that come with it.
import { fit } from "./geometry.mjs";
import * as N from "./numbers.mjs";
import { modelAbout, procrustesMean } from "./shape.mjs";

export const isSpine = (layout) => layout.vertebrae[0].upper.length > 0;
export const covered = (layout, level, neighbours) =>
  N.range(layout.vertebrae.length).filter((v) => Math.abs(v - level) <= neighbours);
export const indicesOf = (layout, levels) => levels.flatMap((v) => layout.vertebrae[v].outline);
export const rowsWith = (points, indices) =>
  N.range(points.length).filter((row) => N.pick(points[row], indices).every(N.isThere));
export const heightOf = ({ upper, lower }, points) =>
  N.mean(upper.map((i, k) => N.length(N.minus(points[i], points[lower[k]]))));
const downwards = ({ upper, lower }, points) => N.minus(N.total(N.pick(points, lower)), N.total(N.pick(points, upper)));

function centreOf({ outline, upper, lower }, points) {
  const marks = upper.length === 3 ? [upper[1], lower[1]] : upper.length ? [...upper, ...lower] : outline;
  return N.centroid(N.pick(points, marks));
}

export function faceOneWay({ layout, images, points }) {
  const turn = (vertebra, shape) => {
    const [front, back] = [0, -1].map((k) => N.plus(shape[vertebra.upper.at(k)], shape[vertebra.lower.at(k)]));
    return N.times(N.conjugate(N.minus(back, front)), downwards(vertebra, shape))[1] || 0;
  };
  if (!isSpine(layout)) return { images, points };
  const signs = points.map((shape) => Math.sign(N.sum(layout.vertebrae.map((vertebra) => turn(vertebra, shape)))));
  const isOdd = (k) => signs[k] === (N.sum(signs) >= 0 ? -1 : 1);
  return {
    images: images.map((image, k) => (isOdd(k) ? image.map((row) => [...row].reverse()) : image)),
    points: points.map((shape, k) => (isOdd(k) ? shape.map(([x, y]) => [images[k][0].length - 1 - x, y]) : shape)),
  };
}

function uprightMean({ layout, shapes }) {
  const mean = procrustesMean(shapes);
  const turn = isSpine(layout)
    ? N.over([0, 1], N.total(layout.vertebrae.map((vertebra) => downwards(vertebra, mean))))
    : N.total(shapes.map((shape) => fit(mean, shape, true).factor));
  const outlines = layout.vertebrae.map(({ outline }) => N.pick(mean, outline));
  const spread = N.mean(outlines.flatMap((points) => points.map((z) => N.squared(N.minus(z, N.centroid(points))))));
  return mean.map((z) => N.scaled(N.times(z, N.direction(turn)), 1 / Math.sqrt(spread)));
}

const middleOf = ([rows, columns]) => [(columns - 1) / 2, (rows - 1) / 2];

export function buildLevel({ layout, points, clicks, sizes, spacings_mm, level, neighbours, variance_kept }) {
  const levels = covered(layout, level, neighbours);
  const indices = indicesOf(layout, levels);
  const renumbered = (old) => old.map((i) => indices.indexOf(i));
  const vertebrae = N.pick(layout.vertebrae, levels).map(({ outline, upper, lower }) => ({
    outline: renumbered(outline),
    upper: renumbered(upper),
    lower: renumbered(lower),
  }));
  const rows = rowsWith(points, indices);
  const shapes = rows.map((row) => N.pick(points[row], indices));
  const mean = uprightMean({ layout: { vertebrae }, shapes });
  const poses = shapes.map((shape) => fit(mean, shape));

  const anchors = vertebrae.map((vertebra, k) => {
    const misses = rows.map((row, e) => {
      const click = clicks[row][levels[k]];
      return N.isThere(click) ? N.over(N.minus(click, centreOf(vertebra, shapes[e])), poses[e].factor) : [0, 0];
    });
    const bias = N.centroid(misses);
    const chance = (3 * Math.sqrt(N.sum(misses.map((e) => N.squared(N.minus(e, bias)))))) / rows.length;
    return N.plus(centreOf(vertebra, mean), N.length(bias) > chance ? bias : [0, 0]);
  });
  const diagonal = (e) => N.length(sizes[rows[e]]);
  const size = N.mean(poses.map(({ factor }, e) => N.length(factor) / diagonal(e)));
  const place = {
    factor: N.scaled(N.direction(N.total(poses.map(({ factor }) => N.direction(factor)))), size),
    shift: N.centroid(poses.map(({ shift }, e) => N.scaled(N.minus(shift, middleOf(sizes[rows[e]])), 1 / diagonal(e)))),
    unit_mm: N.mean(poses.map(({ factor }, e) => N.length(factor) * spacings_mm[rows[e]])),
  };
  return { ...modelAbout(mean, shapes, variance_kept), anchors, place };
}

export function relativeHeight({ layout, points, unfractured, level }) {
  const seen = N.range(layout.vertebrae.length).filter((v) => rowsWith(points, indicesOf(layout, [v])).length);
  const reference = seen.find((v) => layout.vertebrae[v].name === "L2") ?? seen[Math.floor(seen.length / 2)];
  const both = rowsWith(points, indicesOf(layout, [level, reference]));
  if (!isSpine(layout) || !both.length) return 1;
  const sound = both.filter((row) => !unfractured || (unfractured[row][level] && unfractured[row][reference]));
  const height = (v, row) => heightOf(layout.vertebrae[v], points[row]);
  return N.quantile((sound.length ? sound : both).map((row) => height(level, row) / height(reference, row)));
}

export function startPose({ anchors, clicks, place, size, spacing_mm }) {
  const given = N.range(clicks.length).filter((k) => N.isThere(clicks[k]));
  const [from, to] = [N.pick(anchors, given), N.pick(clicks, given)];
  if (to.some((click) => N.squared(N.minus(click, to[0])) > 0)) return fit(from, to);
  const scale = place.unit_mm / spacing_mm || N.length(place.factor) * N.length(size);
  const factor = N.scaled(N.direction(place.factor), scale);
  if (given.length) return { factor, shift: N.minus(to[0], N.times(factor, N.centroid(from))) };
  return { factor, shift: N.plus(N.scaled(place.shift, N.length(size)), middleOf(size)) };
}

function paperPreset(n_images) {
  const fine = {
    ...{ w_frame: 110, w_patch: 21, d_max: 15, d_search: 10, n_trees: 15, n_feat: 200, n_min: 1, max_depth: 30 },
    ...{ voting: "unit", shape_constraint: true, r_t: 1.5, k_r: 0.7, step: 1, epsilon: 1 },
    ...{ n_samples: N.clip(10 * n_images, 3200, 60000), n_pool: 1500, cells: [1, 2, 4, 7], contrast_radius: 40 },
    ...{ n_poses: 320, scale_jitter: 0.05, angle_jitter: 0.05 },
  };
  const coarse = { ...fine, w_frame: 40, w_patch: 18, d_search: 15, n_trees: 2, n_feat: 100 };
  return { estimator: "algorithm1", combiner: "central", neighbours: 1, variance_kept: 0.99, stages: [coarse, fine] };
}

export const operations = {
  vertebra_centres: ({ layout, points }) => ({ centres: layout.vertebrae.map((v) => centreOf(v, points)) }),
  covered_points: ({ layout, level, neighbours }) => ({
    indices: indicesOf(layout, covered(layout, level, neighbours)),
  }),
  face_one_way: faceOneWay,
  upright_mean: (input) => ({ mean: uprightMean(input) }),
  build_level: buildLevel,
  relative_height: (input) => ({ ratio: relativeHeight(input) }),
  start_pose: (input) => ({ pose: startPose(input) }),
  paper_preset: ({ n_images }) => ({ settings: paperPreset(n_images) }),
};
