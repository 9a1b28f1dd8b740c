// docs/spec/voting.md
import { haarKinds, haarValue, patchCorner } from "./features.mjs";
import { determinant, walk } from "./forest.mjs";
import { locate, referenceImage } from "./frames.mjs";
import { integral } from "./geometry.mjs";
import * as N from "./numbers.mjs";

const radius = (stage) => stage.d_search + stage.d_max + 1;
const weight = (S) => determinant(S) ** -0.5;
const toEven = (v) => (Math.abs(v % 1) === 0.5 ? 2 * Math.round(v / 2) : Math.round(v));

function searchGrid({ d_search, step }) {
  const along = N.between(-d_search, d_search).filter((v) => v % step === 0);
  return along.flatMap((y) => along.map((x) => [x, y]));
}

function addGaussian(map, target, S) {
  const rho = Math.ceil(3 * Math.sqrt(Math.max(S[0], S[2])));
  const [xs, ys] = target.map(N.round).map((c) => N.between(Math.max(c - rho, 0), Math.min(c + rho, map.length - 1)));
  const cells = ys.flatMap((y) => xs.map((x) => [x, y]));
  const heights = cells.map((cell) => {
    const [u, v] = N.minus(cell, target);
    return Math.exp(-(S[2] * u * u - 2 * S[1] * u * v + S[0] * v * v) / (2 * determinant(S)));
  });
  const sum = N.sum(heights);
  cells.forEach(([x, y], k) => (map[y][x] += heights[k] / sum));
}

function accumulate({ reference, places, pool, forests, stage }) {
  const [S, kinds, R] = [integral(reference), haarKinds(stage), radius(stage)];
  return forests.map((trees, l) => {
    const map = N.grid(2 * R + 1, 2 * R + 1, () => 0);
    for (const g of searchGrid(stage)) {
      const [corner, z] = [patchCorner(N.plus(places[l], g), stage.w_patch), N.plus(g, [R, R])];
      for (const { splits, means, covariances } of trees) {
        const leaf = walk(splits, (f) => haarValue(S, kinds, pool[f], corner));
        const [x, y] = N.minus(z, means[leaf].map(toEven));
        if (stage.voting === "gaussian") addGaussian(map, N.minus(z, means[leaf]), covariances[leaf]);
        else map[y][x] += stage.voting === "unit" ? 1 : weight(covariances[leaf]);
      }
    }
    return map;
  });
}

export function castVotes(input) {
  const [{ centres, places }, R] = [locate(input), radius(input.stage)];
  const maps = accumulate({ ...input, reference: referenceImage(input), places });
  return { corners: centres.map((centre) => N.minus(centre, [R, R])), maps };
}

export const operations = {
  search_grid: (input) => ({ offsets: searchGrid(input) }),
  vote_weights: ({ covariances }) => ({ weights: covariances.map(weight) }),
  gaussian_votes({ targets, covariances, side }) {
    const map = N.grid(side, side, () => 0);
    targets.forEach((target, k) => addGaussian(map, target, covariances[k]));
    return { map };
  },
  accumulate_votes: (input) => ({ maps: accumulate(input) }),
  cast_votes: castVotes,
};
