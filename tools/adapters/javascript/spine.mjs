// spine.md, but for the loops that train and fit, which are in training.mjs and fitting.mjs.
// A case is a training image's { image, size, points, clicks, spacing, unfractured }, or as much of it as a step needs.
import { fitPose, poseWithFactor } from "./geometry.mjs";
import { backwards, coverOf, downwards, hasEndplates, hasVertebra, meanHeight, vertebraCentre } from "./layout.mjs";
import { average, clip, column, isKnown, known, median, range, sum } from "./numbers.mjs";
import {
  add,
  centred,
  centroid,
  conjugate,
  direction,
  distance,
  divide,
  isPresent,
  length,
  multiply,
  pick,
  scale,
  shrink,
  squaredNorm,
  subtract,
  sumPoints,
} from "./points.mjs";
import { buildShapeModel, procrustesMean } from "./shape.mjs";

function facingSign(layout, points) {
  const present = layout.vertebrae.filter((vertebra) => hasVertebra(points, vertebra));
  return Math.sign(
    sum(present.map((vertebra) => multiply(conjugate(backwards(points, vertebra)), downwards(points, vertebra))[1])),
  );
}

function mirrored({ image, points, clicks, ...rest }) {
  const mirror = ([x, y]) => [image[0].length - 1 - x, y];
  return {
    ...rest,
    image: image.map((row) => row.toReversed()),
    points: points.map(mirror),
    clicks: clicks?.map(mirror),
  };
}

// SPINE-FACING.
export function faceOneWay(layout, cases) {
  if (!hasEndplates(layout)) return cases;
  const signs = cases.map(({ points }) => facingSign(layout, points));
  const rarer = sum(signs) >= 0 ? -1 : 1;
  return cases.map((item, index) => (signs[index] === rarer ? mirrored(item) : item));
}

// SPINE-UPRIGHT, SPINE-UPRIGHT-OBJECT and SPINE-UNIT.
function uprightMean(layout, shapes) {
  const mean = procrustesMean(shapes);
  const turn = hasEndplates(layout)
    ? divide([0, 1], sumPoints(layout.vertebrae.map((vertebra) => downwards(mean, vertebra))))
    : sumPoints(shapes.map((shape) => fitPose(mean, shape, { rigid: true }).factor));
  const spokes = layout.vertebrae.flatMap(({ outline }) => centred(pick(mean, outline)));
  const factor = shrink(direction(turn), Math.sqrt(squaredNorm(spokes) / spokes.length));
  return mean.map((point) => multiply(factor, point));
}

// SPINE-EXAMPLES. Each is a case with its shape, the points that the level covers.
export function examplesOf(cover, cases) {
  const examples = cases
    .map((item) => ({ ...item, shape: pick(item.points, cover.indices) }))
    .filter(({ shape }) => shape.every(isPresent));
  if (examples.length < 3) throw new Error("A level needs 3 examples.");
  return examples;
}

// SPINE-ANCHORS: the mean error of the clicks, if it is too large to be chance.
function clickBias(examples, poses, vertebra, level) {
  const errors = examples.map(({ shape, clicks }, index) =>
    isPresent(clicks[level])
      ? divide(subtract(clicks[level], vertebraCentre(shape, vertebra)), poses[index].factor)
      : [0, 0],
  );
  const bias = centroid(errors);
  return length(bias) > (3 * Math.sqrt(squaredNorm(centred(errors)))) / errors.length ? bias : [0, 0];
}

const diagonalOf = ([rows, columns]) => Math.hypot(rows, columns);
const middleOf = ([rows, columns]) => [(columns - 1) / 2, (rows - 1) / 2];

// SPINE-PLACE.
function usualPlace(examples, poses) {
  const scales = poses.map(({ factor }) => length(factor));
  const turn = direction(sumPoints(poses.map(({ factor }) => direction(factor))));
  return {
    factor: scale(turn, average(examples.map(({ size }, index) => scales[index] / diagonalOf(size)))),
    shift: centroid(
      examples.map(({ size }, index) => shrink(subtract(poses[index].shift, middleOf(size)), diagonalOf(size))),
    ),
    unit_mm: average(known(examples.map(({ spacing }, index) => scales[index] * spacing))),
  };
}

// A level's shape model, with its anchors and place.
export function buildLevel(cover, examples, varianceKept) {
  const shapes = column(examples, "shape");
  const mean = uprightMean(cover.layout, shapes);
  const poses = shapes.map((shape) => fitPose(mean, shape));
  const anchors = cover.layout.vertebrae.map((vertebra, index) =>
    add(vertebraCentre(mean, vertebra), clickBias(examples, poses, vertebra, cover.levels[index])),
  );
  return { ...buildShapeModel(mean, shapes, varianceKept), anchors, place: usualPlace(examples, poses) };
}

// The reference level of SPINE-WIDTH.
function referenceLevel({ vertebrae }, cases) {
  const seen = range(vertebrae.length).filter((level) =>
    cases.some(({ points }) => hasVertebra(points, vertebrae[level])),
  );
  return seen.find((level) => vertebrae[level].name === "L2") ?? seen[Math.floor(seen.length / 2)];
}

// SPINE-HEIGHT.
export function relativeHeight(layout, cases, level) {
  if (!hasEndplates(layout)) return 1;
  const reference = referenceLevel(layout, cases);
  const ratio = ({ points }) =>
    meanHeight(points, layout.vertebrae[level]) / meanHeight(points, layout.vertebrae[reference]);
  const sound = cases.filter(({ unfractured }) => unfractured[level] && unfractured[reference]);
  return [median(sound.map(ratio)), median(cases.map(ratio)), 1].find(isKnown);
}

// SPINE-START-NONE.
function usualPose(place, size, spacing) {
  const trueScale = place.unit_mm / spacing;
  return {
    factor: isKnown(trueScale) ? scale(direction(place.factor), trueScale) : scale(place.factor, diagonalOf(size)),
    shift: add(scale(place.shift, diagonalOf(size)), middleOf(size)),
  };
}

// SPINE-START and SPINE-START-ONE.
export function startPose({ anchors, place }, clicks, size, spacing) {
  const usual = usualPose(place, size, spacing);
  const targets = clicks.filter(isPresent);
  const sources = anchors.filter((_, index) => isPresent(clicks[index]));
  if (targets.length === 0) return usual;
  if (targets.every((click) => distance(click, targets[0]) === 0))
    return poseWithFactor(usual.factor, sources, targets);
  return fitPose(sources, targets);
}

// SPINE-PRESET.
function paperPreset(imageCount) {
  const shared = {
    d_max: 15,
    n_min: 1,
    max_depth: 30,
    voting: "unit",
    shape_constraint: true,
    r_t: 1.5,
    k_r: 0.7,
    step: 1,
    epsilon: 1,
    n_samples: clip(10 * imageCount, 3200, 60000),
    n_pool: 1500,
    cells: [1, 2, 4, 7],
    contrast_radius: 40,
    n_poses: 320,
    scale_jitter: 0.05,
    angle_jitter: 0.05,
  };
  const stages = [
    { w_frame: 40, w_patch: 18, d_search: 15, n_trees: 2, n_feat: 100, ...shared },
    { w_frame: 110, w_patch: 21, d_search: 10, n_trees: 15, n_feat: 200, ...shared },
  ];
  return { estimator: "algorithm1", combiner: "central", neighbours: 1, variance_kept: 0.99, stages };
}

export const operations = {
  vertebra_centres: ({ layout, points }) => ({
    centres: layout.vertebrae.map((vertebra) => vertebraCentre(points, vertebra)),
  }),
  covered_points: ({ layout, level, neighbours }) => ({ indices: coverOf(layout, level, neighbours).indices }),
  face_one_way({ layout, images, points }) {
    const cases = faceOneWay(
      layout,
      images.map((image, index) => ({ image, points: points[index] })),
    );
    return { images: column(cases, "image"), points: column(cases, "points") };
  },
  upright_mean: ({ layout, shapes }) => ({ mean: uprightMean(layout, shapes) }),
  build_level({ layout, points, clicks, sizes, spacings_mm, level, neighbours, variance_kept }) {
    const cases = sizes.map((size, index) => ({
      size,
      points: points[index],
      clicks: clicks[index],
      spacing: spacings_mm[index],
    }));
    const cover = coverOf(layout, level, neighbours);
    return buildLevel(cover, examplesOf(cover, cases), variance_kept);
  },
  relative_height({ layout, points, unfractured, level }) {
    const cases = range(points.length).map((index) => ({ points: points[index], unfractured: unfractured[index] }));
    return { ratio: relativeHeight(layout, cases, level) };
  },
  start_pose: ({ anchors, clicks, place, size, spacing_mm }) => ({
    pose: startPose({ anchors, place }, clicks, size, spacing_mm),
  }),
  paper_preset: ({ n_images }) => ({ settings: paperPreset(n_images) }),
};
