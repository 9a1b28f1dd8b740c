// docs/spec/model-file.md
import { gzipSync, inflateRawSync } from "node:zlib";
import * as N from "./numbers.mjs";

// A gzip stream ends with its data's CRC-32 and length; zlib.crc32 needs a later Node.
const crc32 = (bytes) => gzipSync(bytes, { level: 0 }).subarray(-8).readUInt32LE();

function* zipMembers(file) {
  const end = file.length - 8 - 22; // the record that precedes the comment
  let entry = file.readUInt32LE(end + 16);
  for (let left = file.readUInt16LE(end + 10); left > 0; left--) {
    const [name, extra, comment] = [28, 30, 32].map((at) => file.readUInt16LE(entry + at));
    const local = file.readUInt32LE(entry + 42);
    const start = local + 30 + file.readUInt16LE(local + 26) + file.readUInt16LE(local + 28);
    const data = file.subarray(start, start + file.readUInt32LE(entry + 20));
    const isDeflated = file.readUInt16LE(entry + 10) === 8;
    yield [file.toString("utf8", entry + 46, entry + 46 + name), isDeflated ? inflateRawSync(data) : data];
    entry += 46 + name + extra + comment;
  }
}

function half(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

function readArray(bytes) {
  const start = 10 + bytes.readUInt16LE(8);
  const [, kind, width, lengths] = bytes.toString("ascii", 10, start).match(/'descr': '.(.)(\d)'.*'shape': \((.*)\)/);
  const read = {
    f: (at) =>
      width === "8" ? bytes.readDoubleLE(at) : width === "4" ? bytes.readFloatLE(at) : half(bytes.readUInt16LE(at)),
    i: (at) => bytes.readIntLE(at, Number(width)),
    u: (at) => bytes.readUIntLE(at, Number(width)),
    b: (at) => bytes[at],
  }[kind];
  const values = N.range((bytes.length - start) / width, (i) => read(start + i * width));
  return { type: kind + width, shape: (lengths.match(/\d+/g) ?? []).map(Number), values };
}

export function readModel(file) {
  const checksum = crc32(file.subarray(0, -8)).toString(16).padStart(8, "0");
  if (checksum !== file.subarray(-8).toString()) return { accepted: false };
  const members = [...zipMembers(file)].map(([name, bytes]) => [name.replace(/\.npy$/, ""), readArray(bytes)]);
  const { header: text, ...arrays } = Object.fromEntries(members);
  const { format, format_version, ...header } = JSON.parse(Buffer.from(text.values).toString());
  return format === "spinefit model" && format_version === 1 ? { accepted: true, header, arrays } : { accepted: false };
}

// A list, or a list of rows.
const nested = ({ shape: [rows, columns], values }) =>
  columns === undefined ? values : N.range(rows, (i) => values.slice(i * columns, (i + 1) * columns));

function readForests(part, n_trees) {
  const [isSplit, feature, threshold, mean, covariance] = [
    "is_split",
    "feature",
    "threshold",
    "mean",
    "covariance",
  ].map(part);
  let [node, split, leaf] = [0, 0, 0];
  return part("n_splits").map(() => {
    const trees = N.range(n_trees, () => ({ splits: {}, means: {}, covariances: {} }));
    const nodes = trees.map((tree) => [tree, 1n]);
    for (const [tree, path] of nodes) {
      if (isSplit[node++]) {
        tree.splits[path] = [feature[split], threshold[split++]];
        nodes.push([tree, 2n * path], [tree, 2n * path + 1n]);
      } else {
        [tree.means[path], tree.covariances[path]] = [mean[leaf], covariance[leaf++]];
      }
    }
    return trees;
  });
}

// The model as models.mjs trains it.
export function unpack({ layout, settings, levels }, arrays) {
  const unpackLevel = (level) => {
    const [mean, modes, variances, anchors, [p, q, x, y, unit_mm]] = [
      "mean",
      "modes",
      "variances",
      "anchors",
      "place",
    ].map((name) => nested(arrays[`level${level}/${name}`]));
    const stages = settings.stages.map((stage, number) => {
      const part = (name) => nested(arrays[`voters${level}.${number}/${name}`]);
      const [rows, columns, tiled] = part("frame");
      const frame = { mean: part("frame_mean"), shape: [rows, columns], tiled: tiled === 1 };
      return { stage, frame, pool: part("pool"), forests: readForests(part, stage.n_trees) };
    });
    return { level, mean, modes, variances, anchors, place: { factor: [p, q], shift: [x, y], unit_mm }, stages };
  };
  return { layout: { vertebrae: layout }, settings, levels: levels.map(unpackLevel) };
}
