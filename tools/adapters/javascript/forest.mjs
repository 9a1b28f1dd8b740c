// forest.md. A table is { columns, targets }, with a column of values for each feature. A tree is { splits, means,
// covariances }, each keyed by path. Paths are BigInts, since a deep tree's would pass 2⁵³.
import { haarFeatures, wholePatch } from "./features.mjs";
import { column, range } from "./numbers.mjs";
import { centroid, pick, roundPoint, shrink } from "./points.mjs";
import { integer } from "./random.mjs";

// The whole sums of a group of targets. They are exact, so a target can move between groups without drift.
class Group {
  count = 0;
  x = 0;
  y = 0;
  xx = 0;
  xy = 0;
  yy = 0;

  constructor(targets = []) {
    for (const target of targets) this.add(target, 1);
  }

  add([x, y], times) {
    this.count += times;
    this.x += times * x;
    this.y += times * y;
    this.xx += times * x * x;
    this.xy += times * x * y;
    this.yy += times * y * y;
  }

  // TREE-COVARIANCE and TREE-EPSILON.
  covariance(epsilon) {
    const { count, x, y, xx, xy, yy } = this;
    const divisor = count * count;
    return [
      (count * xx - x * x) / divisor + epsilon,
      (count * xy - x * y) / divisor,
      (count * yy - y * y) / divisor + epsilon,
    ];
  }

  // TREE-COST.
  cost(epsilon) {
    return this.count * Math.log(determinant(this.covariance(epsilon)));
  }
}

export const determinant = ([xx, xy, yy]) => xx * yy - xy * xy;

// Packing each value and row into one number allows the typed array's sort, many times faster than one that compares.
function sortRows(rows, values) {
  const packed = new Float64Array(rows.length);
  rows.forEach((row, index) => (packed[index] = (values[row] + 2 ** 14) * 2 ** 32 + row));
  return new Uint32Array(packed.sort()); // The conversion keeps the low 32 bits, the row.
}

// TREE-BEST and TREE-TIES. Returns undefined if no split is allowed.
function bestSplit({ columns, targets }, rows, features, { n_min, epsilon }) {
  const tolerance = 1e-9 * rows.length;
  const nodeTargets = pick(targets, rows);
  // The first split to tie with the final least must have been the least so far, so only such records are kept.
  const records = [];
  let leastCost = Infinity;
  for (const feature of features) {
    const values = columns[feature];
    const sorted = sortRows(rows, values);
    const [left, right] = [new Group(), new Group(nodeTargets)];
    for (let index = 0; index + 1 < sorted.length; index++) {
      left.add(targets[sorted[index]], 1);
      right.add(targets[sorted[index]], -1);
      const below = values[sorted[index]];
      const above = values[sorted[index + 1]];
      if (below === above || left.count < n_min || right.count < n_min) continue;
      const cost = left.cost(epsilon) + right.cost(epsilon);
      if (cost < leastCost) {
        leastCost = cost;
        records.push({ cost, feature, threshold: Math.ceil((below + above) / 2) });
      }
    }
  }
  return records.find(({ cost }) => cost <= leastCost + tolerance);
}

const rowsGoingLeft = ({ columns }, rows, { feature, threshold }) =>
  rows.filter((row) => columns[feature][row] < threshold);
const rowsGoingRight = ({ columns }, rows, { feature, threshold }) =>
  rows.filter((row) => columns[feature][row] >= threshold);

// TREE-BOOTSTRAP.
const bootstrap = (key, count) => range(count).map((sample) => integer(key, sample, count));

// TREE-RUN to TREE-LEAF. firstFeature gives the start of a node's run from its path.
function growTree(table, sample, firstFeature, settings) {
  const tree = { splits: {}, means: {}, covariances: {} };
  const poolSize = table.columns.length;
  const run = (first) => range(Math.min(settings.n_feat, poolSize)).map((step) => (first + step) % poolSize);

  function grow(rows, path, depth) {
    const targets = pick(table.targets, rows);
    const pure = targets.every(([x, y]) => x === targets[0][0] && y === targets[0][1]);
    const split = depth < settings.max_depth && !pure && bestSplit(table, rows, run(firstFeature(path)), settings);
    if (split) {
      tree.splits[path] = [split.feature, split.threshold];
      grow(rowsGoingLeft(table, rows, split), 2n * path, depth + 1);
      grow(rowsGoingRight(table, rows, split), 2n * path + 1n, depth + 1);
    } else {
      tree.means[path] = centroid(targets);
      tree.covariances[path] = new Group(targets).covariance(settings.epsilon);
    }
  }

  grow(sample, 1n, 0);
  return tree;
}

// TREE-WALK. Values are asked for one by one, since a walk needs only a few of the pool's.
export function walkTree(splits, valueOf) {
  let path = 1n;
  while (path in splits) {
    const [feature, threshold] = splits[path];
    path = 2n * path + (valueOf(feature) < threshold ? 0n : 1n);
  }
  return path;
}

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

// TREE-STORED-LEAF: from quarter pixels to pixels.
const storeLeaves = ({ splits, means, covariances }, voting) => ({
  splits,
  means: mapValues(means, (mean) => shrink(roundPoint(mean), 4)),
  covariances:
    voting === "unit" ? {} : mapValues(covariances, (entries) => entries.map((entry) => Math.fround(entry / 16))),
});

// TREE-POINT.
export function trainForest({ patches, targets }, pool, stage, bootstrapKeys, splitKeys) {
  const table = { columns: haarFeatures(pool, stage).map((feature) => Int16Array.from(patches.map(feature))), targets };
  const settings = { ...stage, epsilon: 16 * stage.epsilon };
  return bootstrapKeys.map((key, tree) => {
    const firstFeature = (path) => integer(splitKeys[tree], path, pool.length);
    return storeLeaves(growTree(table, bootstrap(key, targets.length), firstFeature, settings), stage.voting);
  });
}

const tableOf = (features, targets) => ({
  columns: features[0].map((_, feature) => column(features, feature)),
  targets,
});

export const operations = {
  group_cost({ targets, epsilon }) {
    const group = new Group(targets);
    return { covariance: group.covariance(epsilon), cost: group.cost(epsilon) };
  },
  split_cost: ({ left, right, epsilon }) => ({ cost: new Group(left).cost(epsilon) + new Group(right).cost(epsilon) }),
  best_split({ features, targets, ...settings }) {
    const table = tableOf(features, targets);
    const rows = range(targets.length);
    const split = bestSplit(table, rows, range(table.columns.length), settings);
    if (!split) return { feature: null, threshold: null, left: null };
    return { feature: split.feature, threshold: split.threshold, left: rowsGoingLeft(table, rows, split) };
  },
  bootstrap: ({ key, count }) => ({ rows: bootstrap(key, count) }),
  first_features: ({ key, paths, n_pool }) => ({ firsts: paths.map((path) => integer(key, path, n_pool)) }),
  grow_tree: ({ features, targets, rows, firsts, settings }) =>
    growTree(tableOf(features, targets), rows, (path) => firsts[path] ?? 0, settings),
  walk_tree: ({ splits, features }) => ({ leaves: features.map((row) => walkTree(splits, (feature) => row[feature])) }),
  train_forest: ({ patches, targets, pool, stage, bootstrap_keys, split_keys }) => ({
    trees: trainForest({ patches: patches.map(wholePatch), targets }, pool, stage, bootstrap_keys, split_keys),
  }),
};
