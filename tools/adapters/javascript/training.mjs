// spine.md, "Training a level". A model is { layout, settings, levels }. Each of its levels has its number, a shape
// model, anchors, a place, and voters for each stage.
import { haarPool } from "./features.mjs";
import { trainForest } from "./forest.mjs";
import { displacedSamples, locatePoints, planViews, referenceImage, sampleOffsets } from "./frames.mjs";
import { integralImage, sizeOf } from "./geometry.mjs";
import { coverOf } from "./layout.mjs";
import { column, greatest, least, range } from "./numbers.mjs";
import { scale, subtract } from "./points.mjs";
import { PURPOSE, derive } from "./random.mjs";
import { buildLevel, examplesOf, faceOneWay, relativeHeight } from "./spine.mjs";

// SPINE-WIDTH.
function scaleToWidth(mean, width) {
  const extent = (axis) => greatest(column(mean, axis)) - least(column(mean, axis));
  const factor = width / Math.max(extent(0), extent(1) / 10);
  return mean.map((point) => scale(point, factor));
}

// SPINE-TRAIN. keyFor gives this level's and stage's keys of RANDOM-KEYS.
function trainVoters(mean, examples, stage, keyFor) {
  const { frame, poses, points } = planViews(mean, column(examples, "shape"), stage, keyFor(PURPOSE.views));
  const pool = haarPool(keyFor(PURPOSE.pool), stage);
  const integrals = poses.map((pose, view) =>
    integralImage(referenceImage(examples[view % examples.length].image, pose, points[view], frame, stage)),
  );
  const located = points.map((shape) => locatePoints(frame, shape, stage));
  const forests = mean.map((_, point) => {
    const views = located.map(({ centres, places }, view) => ({
      integral: integrals[view],
      place: places[point],
      fraction: subtract(points[view][point], centres[point]),
    }));
    const samples = displacedSamples(views, sampleOffsets(keyFor(PURPOSE.offsets, point), stage), stage.w_patch);
    const treeKeys = (purpose) => range(stage.n_trees).map((tree) => keyFor(purpose, point, tree));
    return trainForest(samples, pool, stage, treeKeys(PURPOSE.bootstrap), treeKeys(PURPOSE.splits));
  });
  return { frame, pool, forests };
}

function trainLevel({ layout, settings, seed }, cases, number) {
  const cover = coverOf(layout, number, settings.neighbours);
  const examples = examplesOf(cover, cases);
  const level = buildLevel(cover, examples, settings.variance_kept);
  const height = relativeHeight(layout, cases, number);
  const voters = settings.stages.map((stage, stageNumber) => {
    const keyFor = (purpose, ...parts) => derive(seed, purpose, number, stageNumber, ...parts);
    return trainVoters(scaleToWidth(level.mean, stage.w_frame * height), examples, stage, keyFor);
  });
  return { number, ...level, voters };
}

export function trainModel(training) {
  const { layout, settings, images, points, levels } = training;
  // The protocol's training has no clicks, spacings or statuses.
  const lacking = {
    clicks: layout.vertebrae.map(() => [NaN, NaN]),
    spacing: NaN,
    unfractured: layout.vertebrae.map(() => true),
  };
  const cases = faceOneWay(
    layout,
    images.map((image, index) => ({ image, size: sizeOf(image), points: points[index], ...lacking })),
  );
  return { layout, settings, levels: levels.map((number) => trainLevel(training, cases, number)) };
}
