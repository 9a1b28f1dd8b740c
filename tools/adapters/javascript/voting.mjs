// voting.md. A map is a point's accumulator, and its corner is the pixel of the reference frame at its cell (0, 0).
import { haarFeatures, patchAt } from "./features.mjs";
import { determinant, walkTree } from "./forest.mjs";
import { locatePoints, referenceImage } from "./frames.mjs";
import { integralImage } from "./geometry.mjs";
import { column, makeImage, range, round, sum } from "./numbers.mjs";
import { add, subtract } from "./points.mjs";

// VOTE-GRID and VOTE-STEP.
function searchGrid({ d_search, step }) {
  const coordinates = range(2 * d_search + 1)
    .map((index) => index - d_search)
    .filter((value) => value % step === 0);
  return coordinates.flatMap((y) => coordinates.map((x) => [x, y]));
}

// VOTE-ACCUMULATOR.
const radiusOf = (stage) => stage.d_search + stage.d_max + 1;
const emptyMap = (side) => makeImage(side, side, () => 0);

// VOTE-HALVES.
function roundHalfToEven(value) {
  const up = round(value);
  return up - value === 0.5 && up % 2 !== 0 ? up - 1 : up;
}

// VOTE-WEIGHTED.
const voteWeight = (covariance) => 1 / Math.sqrt(determinant(covariance));

// VOTE-GAUSSIAN and VOTE-GAUSSIAN-WINDOW.
function addGaussianVote(map, target, covariance) {
  const [xx, xy, yy] = covariance;
  const reach = Math.ceil(3 * Math.sqrt(Math.max(xx, yy)));
  const [across, down] = target.map((value) =>
    range(map.length).filter((cell) => Math.abs(cell - round(value)) <= reach),
  );
  const cells = down.flatMap((y) =>
    across.map((x) => {
      const [u, v] = subtract([x, y], target);
      return { x, y, density: Math.exp(-(yy * u * u - 2 * xy * u * v + xx * v * v) / (2 * determinant(covariance))) };
    }),
  );
  const total = sum(column(cells, "density"));
  for (const { x, y, density } of cells) map[y][x] += density / total;
}

// VOTE-TARGET: the leaf's mean leads from the point to the patch, so the vote goes back along it.
function addVote(map, patchCell, mean, covariance, voting) {
  if (voting === "gaussian") {
    addGaussianVote(map, subtract(patchCell, mean), covariance);
  } else {
    const [x, y] = subtract(patchCell, mean.map(roundHalfToEven));
    map[y][x] += voting === "weighted" ? voteWeight(covariance) : 1;
  }
}

// VOTE-SUM.
function accumulateVotes(reference, places, { pool, forests }, stage) {
  const integral = integralImage(reference);
  const features = haarFeatures(pool, stage);
  const radius = radiusOf(stage);
  return forests.map((trees, point) => {
    const map = emptyMap(2 * radius + 1);
    for (const offset of searchGrid(stage)) {
      const patch = patchAt(integral, add(places[point], offset), stage.w_patch);
      for (const { splits, means, covariances } of trees) {
        const leaf = walkTree(splits, (feature) => features[feature](patch));
        addVote(map, add([radius, radius], offset), means[leaf], covariances[leaf], stage.voting);
      }
    }
    return map;
  });
}

// Voters are what one stage of one level has learned: { frame, pool, forests }.
export function castVotes(image, pose, points, voters, stage) {
  const { centres, places } = locatePoints(voters.frame, points, stage);
  const radius = radiusOf(stage);
  return {
    corners: centres.map((centre) => subtract(centre, [radius, radius])),
    maps: accumulateVotes(referenceImage(image, pose, points, voters.frame, stage), places, voters, stage),
  };
}

export const operations = {
  search_grid: (stage) => ({ offsets: searchGrid(stage) }),
  vote_weights: ({ covariances }) => ({ weights: covariances.map(voteWeight) }),
  gaussian_votes({ targets, covariances, side }) {
    const map = emptyMap(side);
    targets.forEach((target, vote) => addGaussianVote(map, target, covariances[vote]));
    return { map };
  },
  accumulate_votes: ({ reference, places, stage, ...voters }) => ({
    maps: accumulateVotes(reference, places, voters, stage),
  }),
  cast_votes: ({ image, pose, points, stage, ...voters }) => castVotes(image, pose, points, voters, stage),
};
