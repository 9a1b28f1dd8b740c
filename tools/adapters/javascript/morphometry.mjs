// docs/spec/morphometry.md. An unknown value is NaN.
import * as N from "./numbers.mjs";

const PATTERNS = { wedge: [1, 0.5, 0], biconcave: [0, 1, 0], crush: [1, 1, 1] };
const UNKNOWN = [NaN, NaN, NaN];

function landmarks(points, outline, own, other) {
  const [n, front] = [outline.length, outline.indexOf(own[0])];
  const endplate = [1, n - 1]
    .map((step) => N.range(n, (k) => outline[(front + k * step) % n]))
    .map((way) => way.slice(0, way.indexOf(own.at(-1)) + 1))
    .find((run) => own.every((i) => run.includes(i)) && !other.some((i) => run.includes(i)));
  if (!endplate || endplate.length <= 3) return N.pick(points, own);
  const powers = N.range(3, (power) => endplate.map((_, k) => k ** power));
  const normal = N.grid(3, 3, (i, j) => N.dot(powers[i], powers[j]));
  const parabolas = N.transpose(N.pick(points, endplate)).map((axis) =>
    N.solve(
      normal,
      powers.map((p) => N.dot(p, axis)),
    ),
  );
  return own.map((i) => endplate.indexOf(i)).map((k) => parabolas.map((terms) => N.dot(terms, [1, k, k * k])));
}

const heightsOf = (layout, points) =>
  layout.vertebrae.map(({ outline, upper, lower }) => {
    const [above, below] = [landmarks(points, outline, upper, lower), landmarks(points, outline, lower, upper)];
    const heights = above.map((point, k) => N.length(N.minus(point, below[k])));
    return heights.length === 3 ? heights : [heights[0], NaN, heights[1]];
  });

function ratiosOf(heights) {
  const posterior = (v) => heights[v]?.[2] || NaN;
  return heights.map(([a, m, p], v) => [
    a / posterior(v),
    m / posterior(v),
    p / N.mean([posterior(v - 1), posterior(v + 1)]),
  ]);
}

function weightedMean(pairs) {
  const counted = pairs.filter(([value]) => !Number.isNaN(value));
  return N.sum(counted.map(([value, weight]) => value * weight)) / N.sum(counted.map(([, weight]) => weight));
}

function lossesOf(heights, normal) {
  const relative = heights.map((row, v) => row.map((height, k) => height / normal[v][k]));
  const sizes = relative.map(N.mean);
  let expected = sizes.map(() => N.quantile(sizes, 0.75));
  for (let round = 0; round < 2; round++) {
    const sound = relative.map((row, v) => N.known(row).every((height) => height > 0.85 * expected[v]));
    expected = relative.map(([, , own], v) => {
      const others = sizes.map((size, w) => [sound[w] && w !== v ? size : NaN, 2 ** (1 - Math.abs(w - v))]);
      return weightedMean(own < 0.85 * weightedMean(others) ? others : [...others, [own, 0.5]]);
    });
  }
  return relative.map((row, v) => row.map((height) => 1 - height / expected[v]));
}

const strengthsOf = (losses) =>
  Object.values(PATTERNS).map((pattern) => {
    const seen = pattern.filter((_, k) => !Number.isNaN(losses[k]));
    return N.dot(seen, N.known(losses)) / Math.hypot(...seen);
  });

const gradeOf = (loss, abnormal) =>
  [0.2, 0.25, 0.4].filter((band) => loss >= band).length || Number(abnormal && loss >= 0.15);

function gradeVertebrae({ layout, points, normal }) {
  const heights = heightsOf(layout, points);
  const judged = lossesOf(heights, Array.isArray(normal) ? normal : heights.map(() => UNKNOWN)).map((losses, v) => {
    if (!N.known(losses).length) return [null, null, null];
    const [loss, strengths] = [N.most(N.known(losses)), strengthsOf(losses)];
    const grade = gradeOf(
      loss,
      strengths.some((strength, k) => strength >= 3 * normal[v][3 + k]),
    );
    return [loss, grade, grade ? Object.keys(PATTERNS)[strengths.indexOf(N.most(N.known(strengths)))] : "none"];
  });
  const [height_losses, grades, deformities] = N.transpose(judged);
  return { height_losses, grades, deformities };
}

function normalHeights(images) {
  let [scales, normal] = [images.map(() => 1)];
  for (let round = 0; round < 3; round++) {
    normal = N.grid(images[0].length, 3, (k, v) => N.quantile(images.map((image, i) => image[v][k] / scales[i])));
    scales = images.map((image) => N.quantile(image.flatMap((row, v) => row.map((h, k) => h / normal[v][k]))));
  }
  return normal.map((row) => row.map((height) => height / N.mean(normal.flat())));
}

function normalRatios({ layout, points, unfractured }) {
  const all = points.map((shape, i) =>
    heightsOf(layout, shape).map((row, v) => (unfractured[i][v] ? row.map((height) => height || NaN) : UNKNOWN)),
  );
  let [whole, normal] = [all, normalHeights(all)];
  for (let round = 0; round < 2; round++) {
    whole = all.map((image) =>
      lossesOf(image, normal).map((losses, v) => (losses.some((l) => l >= 0.2) ? UNKNOWN : image[v])),
    );
    normal = normalHeights(whole);
  }
  const strengths = whole.flatMap((image) => lossesOf(image, normal).map(strengthsOf));
  const spreads = N.transpose(strengths).map((values) => 1.4826 * N.quantile(values.map(Math.abs)));
  return { normal: normal.map((row) => [...row, ...spreads]) };
}

export const operations = {
  vertebra_heights: ({ layout, points }) => ({ heights: heightsOf(layout, points) }),
  height_ratios: ({ heights }) => ({ ratios: ratiosOf(heights) }),
  height_losses: ({ heights, normal_heights }) => ({ losses: lossesOf(heights, normal_heights) }),
  pattern_strengths: ({ losses }) => ({ strengths: strengthsOf(losses) }),
  grade_loss: ({ loss, abnormal }) => ({ grade: gradeOf(loss, abnormal) }),
  grade_vertebrae: gradeVertebrae,
  normal_ratios: normalRatios,
};
