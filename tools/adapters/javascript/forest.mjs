// docs/spec/forest.md
import { haarFeatures } from "./features.mjs";
import * as N from "./numbers.mjs";
import { integer } from "./random.mjs";

const NONE = [0, 0, 0, 0, 0, 0];
const withTarget = ([n, sx, sy, xx, xy, yy], [x, y]) => [n + 1, sx + x, sy + y, xx + x * x, xy + x * y, yy + y * y];
const sumsOf = (targets) => targets.reduce(withTarget, NONE);

const covariance = ([n, x, y, xx, xy, yy], epsilon) => [
  (n * xx - x * x) / (n * n) + epsilon,
  (n * xy - x * y) / (n * n),
  (n * yy - y * y) / (n * n) + epsilon,
];
export const determinant = ([xx, xy, yy]) => xx * yy - xy * xy;
const cost = (sums, epsilon) => sums[0] * Math.log(determinant(covariance(sums, epsilon)));

// [feature, threshold], or undefined if no split is allowed.
function bestSplit({ features, targets }, rows, tried, { n_min, epsilon }) {
  const all = sumsOf(N.pick(targets, rows));
  const splits = [];
  for (const f of tried) {
    const sorted = [...rows].sort((a, b) => features[a][f] - features[b][f]);
    let left = NONE;
    for (let count = 1; count < rows.length; count++) {
      left = withTarget(left, targets[sorted[count - 1]]);
      const [u, v] = [features[sorted[count - 1]][f], features[sorted[count]][f]];
      if (u === v || Math.min(count, rows.length - count) < n_min) continue;
      const right = all.map((sum, k) => sum - left[k]);
      splits.push({ test: [f, Math.ceil((u + v) / 2)], cost: cost(left, epsilon) + cost(right, epsilon) });
    }
  }
  const least = N.least(splits.map((split) => split.cost));
  return splits.find((split) => split.cost <= least + 1e-9 * rows.length)?.test;
}

function growTree(table, sample, firstFeature, settings) {
  const [tree, F] = [{ splits: {}, means: {}, covariances: {} }, table.features[0].length];
  function grow(rows, path, depth) {
    const targets = N.pick(table.targets, rows);
    const isPure = targets.every((target) => N.squared(N.minus(target, targets[0])) === 0);
    const first = firstFeature(path);
    const tried = N.range(Math.min(settings.n_feat, F), (j) => (first + j) % F);
    const test = depth < settings.max_depth && !isPure && bestSplit(table, rows, tried, settings);
    if (!test) {
      tree.means[path] = N.total(targets).map((v) => v / rows.length);
      tree.covariances[path] = covariance(sumsOf(targets), settings.epsilon);
      return;
    }
    tree.splits[path] = test;
    grow(
      rows.filter((row) => table.features[row][test[0]] < test[1]),
      2n * path,
      depth + 1,
    );
    grow(
      rows.filter((row) => table.features[row][test[0]] >= test[1]),
      2n * path + 1n,
      depth + 1,
    );
  }
  grow(sample, 1n, 0);
  return tree;
}

export function walk(splits, valueOf) {
  let path = 1n;
  for (let test; (test = splits[path]);) path = 2n * path + (valueOf(test[0]) < test[1] ? 0n : 1n);
  return path;
}

const bootstrap = (key, count) => N.range(count, (j) => integer(key, j, count));
const eachNumber = (leaves, change) =>
  Object.fromEntries(Object.entries(leaves).map(([path, values]) => [path, values.map(change)]));

export function trainForest({ patches, targets, pool, stage, bootstrap_keys, split_keys }) {
  const table = { features: haarFeatures(patches, stage.cells, pool), targets };
  const settings = { ...stage, epsilon: 16 * stage.epsilon };
  return bootstrap_keys.map((key, t) => {
    const firstFeature = (path) => integer(split_keys[t], path, pool.length);
    const { splits, means, covariances } = growTree(table, bootstrap(key, targets.length), firstFeature, settings);
    return {
      splits,
      means: eachNumber(means, (v) => N.round(v) / 4),
      covariances: stage.voting === "unit" ? {} : eachNumber(covariances, (v) => Math.fround(v / 16)),
    };
  });
}

export const operations = {
  group_cost: ({ targets, epsilon }) => ({
    covariance: covariance(sumsOf(targets), epsilon),
    cost: cost(sumsOf(targets), epsilon),
  }),
  split_cost: ({ left, right, epsilon }) => ({ cost: cost(sumsOf(left), epsilon) + cost(sumsOf(right), epsilon) }),
  best_split(input) {
    const rows = N.range(input.features.length);
    const test = bestSplit(input, rows, N.range(input.features[0].length), input);
    if (!test) return { feature: null, threshold: null, left: null };
    return { feature: test[0], threshold: test[1], left: rows.filter((row) => input.features[row][test[0]] < test[1]) };
  },
  bootstrap: ({ key, count }) => ({ rows: bootstrap(key, count) }),
  first_features: ({ key, paths, n_pool }) => ({ firsts: paths.map((path) => integer(key, path, n_pool)) }),
  grow_tree: (input) => growTree(input, input.rows, (path) => input.firsts[path] ?? 0, input.settings),
  walk_tree: ({ splits, features }) => ({ leaves: features.map((row) => walk(splits, (f) => row[f])) }),
  train_forest: (input) => ({ trees: trainForest(input) }),
};
