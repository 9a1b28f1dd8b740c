// An adapter for `spinefit verify`: all of RFRV-CLM on plain Node 20, written from docs/spec/ alone.
//
//     spinefit verify --area rfrv-clm -- node adapter.mjs
//
// Each area of operations.md has a file, which ends with its operations. Names in capitals are the specification's rules.
// Values keep their JSON form: a point is [x, y], an image is a list of rows, and settings have their snake_case names.
import { createInterface } from "node:readline";

import { operations as ellipsoid } from "./ellipsoid.mjs";
import { operations as features } from "./features.mjs";
import { operations as forest } from "./forest.mjs";
import { operations as frames } from "./frames.mjs";
import { operations as geometry } from "./geometry.mjs";
import { operations as matching } from "./matching.mjs";
import { operations as models } from "./models.mjs";
import { operations as morphometry } from "./morphometry.mjs";
import { operations as random } from "./random.mjs";
import { operations as scores } from "./scores.mjs";
import { operations as shape } from "./shape.mjs";
import { operations as spine } from "./spine.mjs";
import { operations as voting } from "./voting.mjs";

const areas = [
  random,
  geometry,
  shape,
  ellipsoid,
  features,
  frames,
  forest,
  voting,
  matching,
  spine,
  models,
  scores,
  morphometry,
];
const operations = new Map(areas.flatMap(Object.entries));

// The protocol's null is NaN, but JavaScript's arithmetic would silently take it for 0.
function nullsToNaN(value) {
  if (value === null) return NaN;
  if (typeof value === "object") for (const key of Object.keys(value)) value[key] = nullsToNaN(value[key]);
  return value;
}

// JSON.stringify already writes NaN as null, but has no form for a u64.
const bigIntsToStrings = (_, value) => (typeof value === "bigint" ? String(value) : value);

function answer({ id, op, input }) {
  if (!operations.has(op)) return { id, unsupported: true };
  try {
    return { id, output: operations.get(op)(nullsToNaN(input)) };
  } catch (error) {
    return { id, error: error.stack };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  if (line.trim()) console.log(JSON.stringify(answer(JSON.parse(line)), bigIntsToStrings));
}
