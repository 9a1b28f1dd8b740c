// frames.md: reference frames and training samples. A frame is { mean, shape: [rows, columns], tiled }.
import { evenContrast, patchAt, toLevels } from "./features.mjs";
import {
  boxSum,
  composePoses,
  fitPose,
  integralImage,
  invertPose,
  movePoints,
  poseWithFactor,
  resample,
} from "./geometry.mjs";
import { clip, column, greatest, least, makeImage, range } from "./numbers.mjs";
import { add, centroid, roundPoint, scale, subtract } from "./points.mjs";
import { PURPOSE, derive, integer, symmetric } from "./random.mjs";

const marginOf = (stage) => Math.max(stage.d_max, stage.d_search) + Math.floor(stage.w_patch / 2) + 1;

// SAMPLE-PERTURB.
function perturbation(centre, [forScale, forAngle], stage) {
  const angle = stage.angle_jitter * forAngle;
  const factor = scale([Math.cos(angle), Math.sin(angle)], 1 + stage.scale_jitter * forScale);
  return poseWithFactor(factor, [centre], [centre]);
}

// FRAME-WHOLE and FRAME-TILED: the frame, and the offset by which everything moves into it.
function makeFrame(mean, viewPoints, stage) {
  const margin = marginOf(stage);
  const pixels = viewPoints.flat().map(roundPoint);
  const low = [0, 1].map((axis) => least(column(pixels, axis)));
  const [columns, rows] = [0, 1].map((axis) => greatest(column(pixels, axis)) - low[axis] + 2 * margin + 1);
  const side = 2 * (margin + stage.contrast_radius) + 1;
  if (mean.length * side * side < rows * columns) {
    return { frame: { mean, shape: [mean.length * side, side], tiled: true }, offset: [0, 0] };
  }
  const offset = subtract([margin, margin], low);
  return { frame: { mean: mean.map((point) => add(point, offset)), shape: [rows, columns], tiled: false }, offset };
}

// SAMPLE-VIEWS. View k shows example k mod N.
export function planViews(mean, shapes, stage, key) {
  const poses = range(shapes.length * Math.ceil(stage.n_poses / shapes.length)).map((view) => {
    const draws = [symmetric(key, 2 * view), symmetric(key, 2 * view + 1)];
    return composePoses(fitPose(mean, shapes[view % shapes.length]), perturbation(centroid(mean), draws, stage));
  });
  const points = poses.map((pose, view) => movePoints(invertPose(pose), shapes[view % shapes.length]));
  const { frame, offset } = makeFrame(mean, points, stage);
  const intoFrame = { factor: [1, 0], shift: offset };
  return {
    frame,
    poses: poses.map((pose) => composePoses(pose, invertPose(intoFrame))),
    points: points.map((shape) => movePoints(intoFrame, shape)),
  };
}

// FRAME-LOCATE and FRAME-LOCATE-TILED.
export function locatePoints(frame, points, stage) {
  const [rows, columns] = frame.shape;
  const pixels = points.map(roundPoint);
  if (frame.tiled) {
    const middle = (columns - 1) / 2;
    return { centres: pixels, places: pixels.map((_, point) => [middle, point * columns + middle]) };
  }
  const margin = marginOf(stage);
  const centres = pixels.map(([x, y]) => [clip(x, margin, columns - 1 - margin), clip(y, margin, rows - 1 - margin)]);
  return { centres, places: centres };
}

// FRAME-IMAGE and FRAME-TILES.
export function referenceImage(image, pose, points, frame, stage) {
  const [rows, columns] = frame.shape;
  const middle = (columns - 1) / 2;
  const tile = (point) => resample(image, pose, columns, columns, subtract(roundPoint(point), [middle, middle]));
  const resampled = frame.tiled ? points.flatMap(tile) : resample(image, pose, rows, columns);
  return evenContrast(toLevels(resampled), stage.contrast_radius);
}

// SAMPLE-OFFSETS.
export function sampleOffsets(key, { n_samples, d_max }) {
  const coordinate = (counter) => integer(key, counter, 2 * d_max + 1) - d_max;
  return range(n_samples).map((sample) => [coordinate(2 * sample), coordinate(2 * sample + 1)]);
}

// SAMPLE-PATCH to SAMPLE-QUARTERS, for one point. Each view gives its integral image, the point's place in it, and
// the fraction by which the point lies off its centre.
export function displacedSamples(views, offsets, patchSide) {
  const viewOf = (sample) => views[sample % views.length];
  return {
    patches: offsets.map((offset, sample) =>
      patchAt(viewOf(sample).integral, add(viewOf(sample).place, offset), patchSide),
    ),
    targets: offsets.map((offset, sample) => roundPoint(scale(subtract(offset, viewOf(sample).fraction), 4))),
  };
}

export const operations = {
  perturb_pose: ({ centre, draws, stage }) => ({ pose: perturbation(centre, draws, stage) }),
  make_frame: ({ mean, points, stage }) => ({ frame: makeFrame(mean, points, stage).frame }),
  plan_views: ({ mean, shapes, stage, seed, level, stage_number }) =>
    planViews(mean, shapes, stage, derive(seed, PURPOSE.views, level, stage_number)),
  locate_points: ({ frame, points, stage }) => locatePoints(frame, points, stage),
  reference_image: ({ image, pose, points, frame, stage }) => ({
    levels: referenceImage(image, pose, points, frame, stage),
  }),
  sample_offsets: ({ key, stage }) => ({ offsets: sampleOffsets(key, stage) }),
  displaced_samples({ references, places, fractions, offsets, w_patch }) {
    const views = references.map((levels, view) => ({
      integral: integralImage(levels),
      place: places[view],
      fraction: fractions[view],
    }));
    const { patches, targets } = displacedSamples(views, offsets, w_patch);
    const levelsOf = ({ integral, left, top }) =>
      makeImage(w_patch, w_patch, (x, y) => boxSum(integral, left + x, top + y, 1, 1));
    return { patches: patches.map(levelsOf), targets };
  },
};
