// Training and fitting, from docs/spec/spine.md
import { haarPool } from "./features.mjs";
import { trainForest } from "./forest.mjs";
import { displacedSamples, locate, planViews, referenceImage, sampleOffsets } from "./frames.mjs";
import { applyAll, fit } from "./geometry.mjs";
import { matchShape, plausibleStart } from "./matching.mjs";
import { readModel, unpack } from "./model-file.mjs";
import * as N from "./numbers.mjs";
import { derive } from "./random.mjs";
import { move } from "./shape.mjs";
import { buildLevel, covered, faceOneWay, indicesOf, relativeHeight, rowsWith, startPose } from "./spine.mjs";
import { castVotes } from "./voting.mjs";

const sizeOf = (image) => [image.length, image[0].length];

function trainStage(images, plan) {
  const { stage } = plan;
  const key = (purpose, ...rest) => derive(plan.seed, purpose, plan.level, plan.stage_number, ...rest);
  const { frame, poses, points } = planViews(plan);
  const views = poses.map((pose, k) => ({ image: images[k % images.length], pose, points: points[k], frame, stage }));
  const [references, located, pool] = [views.map(referenceImage), views.map(locate), haarPool(key(1), stage)];
  const forests = frame.mean.map((_, l) => {
    const samples = displacedSamples({
      references,
      places: located.map(({ places }) => places[l]),
      fractions: located.map(({ centres }, k) => N.minus(points[k][l], centres[l])),
      offsets: sampleOffsets(key(3, l), stage),
      w_patch: stage.w_patch,
    });
    const [bootstrap_keys, split_keys] = [4, 5].map((purpose) => N.range(stage.n_trees, (t) => key(purpose, l, t)));
    return trainForest({ ...samples, pool, stage, bootstrap_keys, split_keys });
  });
  return { stage, frame, pool, forests };
}

function train(training) {
  const [{ layout, settings, seed }, { images, points }] = [training, faceOneWay(training)];
  const clicks = N.grid(images.length, layout.vertebrae.length, () => [NaN, NaN]);
  const examples = { layout, points, clicks, sizes: images.map(sizeOf), spacings_mm: images.map(() => NaN) };
  const levels = training.levels.map((level) => {
    const built = buildLevel({ ...examples, ...settings, level });
    const indices = indicesOf(layout, covered(layout, level, settings.neighbours));
    const rows = rowsWith(points, indices);
    const shapes = rows.map((row) => N.pick(points[row], indices));
    const [across, down] = N.transpose(built.mean).map((axis) => N.most(axis) - N.least(axis));
    const size = relativeHeight({ layout, points, level }) / Math.max(across, down / 10);
    const stages = settings.stages.map((stage, stage_number) => {
      const mean = built.mean.map((z) => N.scaled(z, stage.w_frame * size));
      return trainStage(N.pick(images, rows), { mean, shapes, stage, seed, level, stage_number });
    });
    return { level, ...built, stages };
  });
  return { layout, settings, levels };
}

function fitImage({ layout, settings, levels }, { image, clicks, spacing_mm = NaN }) {
  const result = layout.vertebrae.flatMap(({ outline }) => outline.map(() => [NaN, NaN]));
  for (const own of levels.filter(({ level }) => N.isThere(clicks[level]) || !clicks.some(N.isThere))) {
    const vertebrae = covered(layout, own.level, settings.neighbours);
    const placing = { ...own, clicks: N.pick(clicks, vertebrae), size: sizeOf(image), spacing_mm };
    let points = applyAll(startPose(placing), own.mean);
    for (const voters of own.stages) {
      const model = move(own, fit(own.mean, voters.frame.mean));
      const { pose, start } = plausibleStart({ model, points });
      const votes = castVotes({ ...voters, image, pose, points: start });
      points = applyAll(pose, matchShape({ model, ...votes, start, stage: voters.stage }).points);
    }
    const indices = indicesOf(layout, vertebrae);
    for (const i of layout.vertebrae[own.level].outline) result[i] = points[indices.indexOf(i)];
  }
  return { points: result };
}

export const operations = {
  read_model: ({ file }) => readModel(Buffer.from(file, "base64")),
  fit_model: (input) => fitImage(unpack(input.header, input.arrays), input),
  train_model({ training }) {
    const parts = train(training).levels.flatMap(({ level, stages }) => stages.map((s, k) => [`${level}.${k}`, s]));
    const each = (take) => Object.fromEntries(parts.map(([label, voters]) => [label, take(voters)]));
    const splitsIn = (trees) => N.sum(trees.map((tree) => Object.keys(tree.splits).length));
    return { frames: each((v) => v.frame), pools: each((v) => v.pool), n_splits: each((v) => v.forests.map(splitsIn)) };
  },
  train_and_fit: (input) => fitImage(train(input.training), input),
};
