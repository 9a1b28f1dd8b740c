// docs/spec/random.md
import { range } from "./numbers.mjs";

const wrap = (z) => BigInt.asUintN(64, z);

export function draw(key, counter) {
  let z = wrap(BigInt(key) + (BigInt(counter) + 1n) * 0x9e3779b97f4a7c15n);
  z = wrap((z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = wrap((z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

export const derive = (key, ...parts) => parts.reduce((k, part) => draw(k, part), BigInt(key));
export const uniform = (key, c) => Number(draw(key, c) >> 11n) / 2 ** 53;
export const symmetric = (key, c) => 2 * uniform(key, c) - 1;
export const integer = (key, c, bound) => Number(((draw(key, c) >> 32n) * BigInt(bound)) >> 32n);
export const permutation = (key, m) => range(m).sort((i, j) => (draw(key, i) < draw(key, j) ? -1 : 1));
const normal = (key, c) =>
  Math.sqrt(-2 * Math.log(1 - uniform(key, 2 * c))) * Math.cos(2 * Math.PI * uniform(key, 2 * c + 1));

export const operations = {
  random_draws: ({ key, counters }) => ({ draws: counters.map((c) => draw(key, c)) }),
  derive_key: ({ key, parts }) => ({ key: derive(key, ...parts) }),
  random_uniform: ({ key, counters }) => ({
    uniform: counters.map((c) => uniform(key, c)),
    symmetric: counters.map((c) => symmetric(key, c)),
  }),
  random_integers: ({ key, counters, bound }) => ({ integers: counters.map((c) => integer(key, c, bound)) }),
  random_normal: ({ key, counters }) => ({ normal: counters.map((c) => normal(key, c)) }),
  random_permutation: ({ key, length }) => ({ permutation: permutation(key, length) }),
};
