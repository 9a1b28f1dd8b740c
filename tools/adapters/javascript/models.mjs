// model-file.md, "The arrays", and the operations on whole models. The arrays are taken to be sound: a product would
// also check the conditions at the end of that page.
import { readContainer } from "./container.mjs";
import { fitImage } from "./fitting.mjs";
import { range, sum } from "./numbers.mjs";
import { trainModel } from "./training.mjs";

const rowsOf = ({ shape: [rows, columns], values }) =>
  range(rows).map((row) => values.slice(row * columns, (row + 1) * columns));

// MODEL-NODES. A split's children join the end of the list, so reading the nodes in order reveals their paths.
function unpackForests(array, pointCount, treeCount) {
  const [isSplit, features, thresholds] = ["is_split", "feature", "threshold"].map((name) => array(name).values);
  const [means, covariances] = [rowsOf(array("mean")), rowsOf(array("covariance"))];
  let [split, leaf] = [0, 0]; // These run on from one forest to the next.
  return range(pointCount).map(() => {
    const trees = range(treeCount).map(() => ({ splits: {}, means: {}, covariances: {} }));
    const nodes = trees.map((tree) => ({ tree, path: 1n }));
    for (const { tree, path } of nodes) {
      if (isSplit[split + leaf]) {
        tree.splits[path] = [features[split], thresholds[split]];
        nodes.push({ tree, path: 2n * path }, { tree, path: 2n * path + 1n });
        split++;
      } else {
        tree.means[path] = means[leaf];
        tree.covariances[path] = covariances[leaf];
        leaf++;
      }
    }
    return trees;
  });
}

// MODEL-VOTERS.
function unpackVoters(arrays, prefix, stage) {
  const array = (name) => arrays[`${prefix}/${name}`];
  const [rows, columns, tiled] = array("frame").values;
  const mean = rowsOf(array("frame_mean"));
  return {
    frame: { mean, shape: [rows, columns], tiled: tiled === 1 },
    pool: rowsOf(array("pool")),
    forests: unpackForests(array, mean.length, stage.n_trees),
  };
}

// MODEL-LEVEL.
function unpackLevel(arrays, number, stages) {
  const array = (name) => arrays[`level${number}/${name}`];
  const place = array("place").values;
  return {
    number,
    mean: rowsOf(array("mean")),
    modes: rowsOf(array("modes")),
    variances: array("variances").values,
    anchors: rowsOf(array("anchors")),
    place: { factor: place.slice(0, 2), shift: place.slice(2, 4), unit_mm: place[4] },
    voters: stages.map((stage, stageNumber) => unpackVoters(arrays, `voters${number}.${stageNumber}`, stage)),
  };
}

const unpackModel = ({ layout, settings, levels }, arrays) => ({
  layout: { vertebrae: layout },
  settings,
  levels: levels.map((number) => unpackLevel(arrays, number, settings.stages)),
});

export const operations = {
  read_model({ file }) {
    try {
      return { accepted: true, ...readContainer(Buffer.from(file, "base64")) };
    } catch {
      return { accepted: false };
    }
  },
  fit_model: ({ header, arrays, image, clicks, spacing_mm }) => ({
    points: fitImage(unpackModel(header, arrays), image, clicks, spacing_mm),
  }),
  train_model({ training }) {
    const output = { frames: {}, pools: {}, n_splits: {} };
    for (const { number, voters } of trainModel(training).levels) {
      for (const [stageNumber, { frame, pool, forests }] of voters.entries()) {
        const key = `${number}.${stageNumber}`;
        output.frames[key] = frame;
        output.pools[key] = pool;
        output.n_splits[key] = forests.map((trees) => sum(trees.map(({ splits }) => Object.keys(splits).length)));
      }
    }
    return output;
  },
  train_and_fit: ({ training, image, clicks }) => ({ points: fitImage(trainModel(training), image, clicks, NaN) }),
};
