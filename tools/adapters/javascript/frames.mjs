// docs/spec/frames.md
import { evenContrast, patchCorner, toLevels } from "./features.mjs";
import { applyAll, compose, fit, invert, shown } from "./geometry.mjs";
import * as N from "./numbers.mjs";
import { derive, integer, symmetric } from "./random.mjs";

const margin = (stage) => Math.max(stage.d_max, stage.d_search) + Math.floor(stage.w_patch / 2) + 1;

function perturbation(centre, [u, v], { scale_jitter, angle_jitter }) {
  const factor = N.scaled([Math.cos(angle_jitter * v), Math.sin(angle_jitter * v)], 1 + scale_jitter * u);
  return { factor, shift: N.minus(centre, N.times(factor, centre)) };
}

function makeFrame({ mean, points, stage }) {
  const [M, axes] = [margin(stage), N.transpose(points.flat())];
  const [lo, hi] = [N.least, N.most].map((end) => axes.map(end).map(N.round));
  const [columns, rows] = N.minus(hi, lo).map((v) => v + 2 * M + 1);
  const s = 2 * (M + stage.contrast_radius) + 1;
  const tiled = mean.length * s * s < rows * columns;
  const offset = tiled ? [0, 0] : N.minus([M, M], lo);
  const shape = tiled ? [mean.length * s, s] : [rows, columns];
  return { frame: { mean: mean.map((z) => N.plus(z, offset)), shape, tiled }, offset };
}

export function planViews({ mean, shapes, stage, seed, level, stage_number }) {
  const key = derive(seed, 2, level, stage_number);
  const examples = N.range(shapes.length * Math.ceil(stage.n_poses / shapes.length), (k) => shapes[k % shapes.length]);
  const poses = examples.map((shape, k) => {
    const draws = [symmetric(key, 2 * k), symmetric(key, 2 * k + 1)];
    return compose(fit(mean, shape), perturbation(N.centroid(mean), draws, stage));
  });
  const points = poses.map((pose, k) => applyAll(invert(pose), examples[k]));
  const { frame, offset } = makeFrame({ mean, points, stage });
  const move = { factor: [1, 0], shift: offset };
  return { frame, poses: poses.map((T) => compose(T, invert(move))), points: points.map((p) => applyAll(move, p)) };
}

export function locate({ frame, points, stage }) {
  const [[rows, columns], M] = [frame.shape, margin(stage)];
  const rounded = points.map((point) => point.map(N.round));
  if (frame.tiled) {
    return { centres: rounded, places: points.map((_, l) => [(columns - 1) / 2, l * columns + (columns - 1) / 2]) };
  }
  const centres = rounded.map(([x, y]) => [N.clip(x, M, columns - 1 - M), N.clip(y, M, rows - 1 - M)]);
  return { centres, places: centres };
}

export function referenceImage({ image, pose, points, frame, stage }) {
  const s = frame.shape[1];
  const inTile = (i, j) => N.plus(points[Math.floor(j / s)].map(N.round), [i - (s - 1) / 2, (j % s) - (s - 1) / 2]);
  const values = N.grid(...frame.shape, (i, j) => shown(image, pose, frame.tiled ? inTile(i, j) : [i, j]));
  return evenContrast(toLevels(values), stage.contrast_radius);
}

export const sampleOffsets = (key, { n_samples, d_max }) =>
  N.grid(n_samples, 2, (axis, j) => integer(key, 2 * j + axis, 2 * d_max + 1) - d_max);

export function displacedSamples({ references, places, fractions, offsets, w_patch }) {
  const view = (j) => j % references.length;
  const patches = offsets.map((offset, j) => {
    const [left, top] = patchCorner(N.plus(places[view(j)], offset), w_patch);
    return N.grid(w_patch, w_patch, (x, y) => references[view(j)][top + y][left + x]);
  });
  const targets = offsets.map((offset, j) => N.minus(offset, fractions[view(j)]).map((d) => N.round(4 * d)));
  return { patches, targets };
}

export const operations = {
  perturb_pose: ({ centre, draws, stage }) => ({ pose: perturbation(centre, draws, stage) }),
  make_frame: makeFrame,
  plan_views: planViews,
  locate_points: locate,
  reference_image: (input) => ({ levels: referenceImage(input) }),
  sample_offsets: ({ key, stage }) => ({ offsets: sampleOffsets(key, stage) }),
  displaced_samples: displacedSamples,
};
