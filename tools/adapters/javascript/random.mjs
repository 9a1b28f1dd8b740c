// random.md. Keys and draws are BigInts, since a double holds only 53 bits.
import { range } from "./numbers.mjs";

// RANDOM-KEYS: the first part of every derived key.
export const PURPOSE = { pool: 1, views: 2, offsets: 3, bootstrap: 4, splits: 5, folds: 7 };

const wrap = (value) => BigInt.asUintN(64, value);

// RANDOM-DRAW. BigInt() also reads the protocol's strings of digits.
function draw(key, counter) {
  let z = wrap(BigInt(key) + (BigInt(counter) + 1n) * 0x9e3779b97f4a7c15n);
  z = wrap((z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = wrap((z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

export const derive = (key, ...parts) => parts.reduce(draw, BigInt(key));
const uniform = (key, counter) => Number(draw(key, counter) >> 11n) / 2 ** 53;
export const symmetric = (key, counter) => 2 * uniform(key, counter) - 1;
export const integer = (key, counter, bound) => Number(((draw(key, counter) >> 32n) * BigInt(bound)) >> 32n);

function normal(key, counter) {
  const radius = Math.sqrt(-2 * Math.log(1 - uniform(key, 2 * counter)));
  return radius * Math.cos(2 * Math.PI * uniform(key, 2 * counter + 1));
}

export function permutation(key, count) {
  const draws = range(count).map((index) => draw(key, index));
  return range(count).sort((a, b) => Number(draws[a] - draws[b]));
}

export const operations = {
  random_draws: ({ key, counters }) => ({ draws: counters.map((counter) => draw(key, counter)) }),
  derive_key: ({ key, parts }) => ({ key: derive(key, ...parts) }),
  random_uniform: ({ key, counters }) => ({
    uniform: counters.map((counter) => uniform(key, counter)),
    symmetric: counters.map((counter) => symmetric(key, counter)),
  }),
  random_integers: ({ key, counters, bound }) => ({
    integers: counters.map((counter) => integer(key, counter, bound)),
  }),
  random_normal: ({ key, counters }) => ({ normal: counters.map((counter) => normal(key, counter)) }),
  random_permutation: ({ key, length }) => ({ permutation: permutation(key, length) }),
};
