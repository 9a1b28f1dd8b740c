// spine.md, "Fitting an image". The model is as training.mjs describes it.
import { fitPose, movePoints, sizeOf } from "./geometry.mjs";
import { coverOf, outlineIndices } from "./layout.mjs";
import { matchShape, plausibleStart } from "./matching.mjs";
import { greatest, range } from "./numbers.mjs";
import { isPresent, pick } from "./points.mjs";
import { moveShapeModel } from "./shape.mjs";
import { startPose } from "./spine.mjs";
import { castVotes } from "./voting.mjs";

// SPINE-STAGE.
function fitStage(level, voters, stage, image, points) {
  const model = moveShapeModel(level, fitPose(level.mean, voters.frame.mean));
  const { pose, start } = plausibleStart(model, points);
  const votes = castVotes(image, pose, start, voters, stage);
  return movePoints(pose, matchShape(model, votes, start, stage).points);
}

// SPINE-LEVELS, SPINE-STAGES and SPINE-CENTRAL. Returns null if the image is refused.
export function fitImage({ layout, settings, levels }, image, clicks, spacing) {
  const result = range(greatest(outlineIndices(layout.vertebrae)) + 1).map(() => [NaN, NaN]);
  const chosen = clicks.some(isPresent) ? levels.filter(({ number }) => isPresent(clicks[number])) : levels;
  if (chosen.length === 0) return null;
  for (const level of chosen) {
    const cover = coverOf(layout, level.number, settings.neighbours);
    let points = movePoints(startPose(level, pick(clicks, cover.levels), sizeOf(image), spacing), level.mean);
    for (const [index, stage] of settings.stages.entries())
      points = fitStage(level, level.voters[index], stage, image, points);
    const central = pick(points, cover.layout.vertebrae[cover.levels.indexOf(level.number)].outline);
    layout.vertebrae[level.number].outline.forEach((index, position) => (result[index] = central[position]));
  }
  return result;
}
