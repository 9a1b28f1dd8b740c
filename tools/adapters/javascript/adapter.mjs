// RFRV-CLM on plain Node, behind the protocol of docs/spec/operations.md:
//     spinefit verify --area rfrv-clm -- node tools/adapters/javascript/adapter.mjs
import { createInterface } from "node:readline";

const AREAS = "random geometry shape features frames forest voting matching spine models scores morphometry";
const modules = await Promise.all(AREAS.split(" ").map((area) => import(`./${area}.mjs`)));
const operations = new Map(modules.flatMap((module) => Object.entries(module.operations)));

function answer({ id, op, input }) {
  if (!operations.has(op)) return { id, unsupported: true };
  try {
    return { id, output: operations.get(op)(input) };
  } catch (error) {
    return { id, error: error.stack };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line, (_, value) => value ?? NaN);
  // JSON.stringify writes NaN as null by itself.
  console.log(JSON.stringify(answer(request), (_, value) => (typeof value === "bigint" ? String(value) : value)));
}
