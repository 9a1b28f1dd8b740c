// morphometry.md. An image's heights are [anterior, middle, posterior] for each level, and NaN is unknown.
import { hasVertebra } from "./layout.mjs";
import { average, column, dot, greatest, isKnown, known, median, quantile, range, solve, sum } from "./numbers.mjs";
import { distance, pick } from "./points.mjs";

const UNKNOWN = [NaN, NaN, NaN];
const POSTERIOR = 2;
const SOUND_SHARE = 0.85;
const PATTERNS = { wedge: [1, 0.5, 0], biconcave: [0, 1, 0], crush: [1, 1, 1] };

// The run of MORPH-ENDPLATE, which may go either way round the outline. Returns undefined if neither qualifies.
function endplateRun(outline, landmarks, otherLandmarks) {
  const runs = [outline, outline.toReversed()].map((order) => {
    const start = order.indexOf(landmarks[0]);
    const lap = [...order.slice(start), ...order.slice(0, start)];
    return lap.slice(0, lap.indexOf(landmarks.at(-1)) + 1);
  });
  return runs.find(
    (run) => landmarks.every((index) => run.includes(index)) && !otherLandmarks.some((index) => run.includes(index)),
  );
}

// The least-squares parabola through values at 0, 1, 2 and so on, at those same places.
function onParabola(values) {
  const powers = [0, 1, 2].map((power) => values.map((_, place) => place ** power));
  const coefficients = solve(
    powers.map((a) => powers.map((b) => dot(a, b))),
    powers.map((a) => dot(a, values)),
  );
  return values.map((_, place) => dot(coefficients, column(powers, place)));
}

// MORPH-ENDPLATE.
function smoothLandmarks(points, outline, landmarks, otherLandmarks) {
  const run = endplateRun(outline, landmarks, otherLandmarks);
  if (!run || run.length <= 3) return pick(points, landmarks);
  const smoothed = [0, 1].map((axis) => onParabola(column(pick(points, run), axis)));
  return landmarks.map((index) => column(smoothed, run.indexOf(index)));
}

// MORPH-HEIGHTS.
const vertebraHeights = (layout, points) =>
  layout.vertebrae.map((vertebra) => {
    const { outline, upper, lower } = vertebra;
    if (upper.length === 0 || !hasVertebra(points, vertebra)) return UNKNOWN;
    const [top, bottom] = [
      smoothLandmarks(points, outline, upper, lower),
      smoothLandmarks(points, outline, lower, upper),
    ];
    const heights = top.map((point, pair) => distance(point, bottom[pair]));
    return heights.length === 3 ? heights : [heights[0], NaN, heights[1]];
  });

const ratio = (height, divisor) => (divisor > 0 ? height / divisor : NaN);

// MORPH-RATIOS.
const heightRatios = (heights) =>
  heights.map(([anterior, middle, posterior], level) => {
    const adjacent = [level - 1, level + 1].map((other) => heights[other]?.[POSTERIOR]).filter((height) => height > 0);
    return [ratio(anterior, posterior), ratio(middle, posterior), ratio(posterior, average(adjacent))];
  });

// MORPH-EXPECTED.
function expectedSize(level, ownPosterior, sizes, soundLevels) {
  const others = soundLevels.filter((other) => other !== level);
  const weights = others.map((other) => 2 ** (1 - Math.abs(other - level)));
  const total = dot(weights, pick(sizes, others));
  const fromOthers = total / sum(weights);
  if (!isKnown(ownPosterior) || ownPosterior < SOUND_SHARE * fromOthers) return fromOthers;
  return (total + ownPosterior / 2) / (sum(weights) + 0.5);
}

// MORPH-RELATIVE to MORPH-LOSS.
function heightLosses(heights, normalHeights) {
  const relative = heights.map((three, level) =>
    three.map((height, which) => ratio(height, normalHeights[level][which])),
  );
  const sizes = relative.map((three) => average(known(three)));
  let expected = sizes.map(() => quantile(sizes, 0.75));
  for (let pass = 0; pass < 2; pass++) {
    const isSound = (level) =>
      isKnown(sizes[level]) && known(relative[level]).every((height) => height > SOUND_SHARE * expected[level]);
    const soundLevels = range(sizes.length).filter(isSound);
    expected = relative.map((three, level) => expectedSize(level, three[POSTERIOR], sizes, soundLevels));
  }
  return relative.map((three, level) => three.map((height) => 1 - ratio(height, expected[level])));
}

const greatestLoss = (losses) => (losses.some(isKnown) ? greatest(known(losses)) : NaN);

// MORPH-PATTERNS.
const patternStrengths = (losses) =>
  Object.values(PATTERNS).map((pattern) => {
    const weights = pattern.filter((_, which) => isKnown(losses[which]));
    return dot(weights, known(losses)) / Math.sqrt(dot(weights, weights));
  });

// MORPH-BANDS and MORPH-GRADE.
function gradeLoss(loss, abnormal) {
  if (!isKnown(loss)) return NaN;
  return [abnormal ? 0.15 : 0.2, 0.25, 0.4].filter((boundary) => loss >= boundary).length;
}

// MORPH-GRADE and MORPH-KIND.
function gradeVertebra(losses, spreads) {
  const loss = greatestLoss(losses);
  const strengths = patternStrengths(losses);
  const grade = gradeLoss(
    loss,
    strengths.some((strength, pattern) => strength >= 3 * spreads[pattern]),
  );
  if (!isKnown(grade)) return { loss, grade, deformity: null };
  return {
    loss,
    grade,
    deformity: grade === 0 ? "none" : Object.keys(PATTERNS)[strengths.indexOf(greatest(known(strengths)))],
  };
}

// MORPH-NORMAL.
function normalHeightsOf(images) {
  let scales = images.map(() => 1);
  let normal;
  for (let pass = 0; pass < 3; pass++) {
    normal = images[0].map((three, level) =>
      three.map((_, which) => median(images.map((heights, image) => heights[level][which] / scales[image]))),
    );
    const flatNormal = normal.flat();
    scales = images.map((heights) => median(heights.flat().map((height, index) => height / flatNormal[index])));
  }
  const mean = average(known(normal.flat()));
  return normal.map((three) => three.map((height) => height / mean));
}

// MORPH-UNFRACTURED and MORPH-SPREAD.
function learnNormal(allHeights, unfractured) {
  const usable = allHeights.map((heights, image) =>
    heights.map((three, level) => three.map((height) => (unfractured[image][level] && height > 0 ? height : NaN))),
  );
  let unmarked = usable;
  for (let pass = 0; pass < 2; pass++) {
    const normal = normalHeightsOf(unmarked);
    unmarked = usable.map((heights) =>
      heightLosses(heights, normal).map((losses, level) => (greatestLoss(losses) >= 0.2 ? UNKNOWN : heights[level])),
    );
  }
  const normal = normalHeightsOf(unmarked);
  const strengths = unmarked.flatMap((heights) => heightLosses(heights, normal)).map(patternStrengths);
  const spreads = range(3).map((pattern) => 1.4826 * median(column(strengths, pattern).map(Math.abs)));
  return normal.map((three) => [...three, ...spreads]);
}

export const operations = {
  vertebra_heights: ({ layout, points }) => ({ heights: vertebraHeights(layout, points) }),
  height_ratios: ({ heights }) => ({ ratios: heightRatios(heights) }),
  height_losses: ({ heights, normal_heights }) => ({ losses: heightLosses(heights, normal_heights) }),
  pattern_strengths: ({ losses }) => ({ strengths: patternStrengths(losses) }),
  grade_loss: ({ loss, abnormal }) => ({ grade: gradeLoss(loss, abnormal) }),
  grade_vertebrae({ layout, points, normal }) {
    const rows = Array.isArray(normal) ? normal : layout.vertebrae.map(() => [...UNKNOWN, ...UNKNOWN]);
    const losses = heightLosses(
      vertebraHeights(layout, points),
      rows.map((row) => row.slice(0, 3)),
    );
    const graded = losses.map((three, level) => gradeVertebra(three, rows[level].slice(3)));
    return {
      height_losses: column(graded, "loss"),
      grades: column(graded, "grade"),
      deformities: column(graded, "deformity"),
    };
  },
  normal_ratios: ({ layout, points, unfractured }) => ({
    normal: learnNormal(
      points.map((shape) => vertebraHeights(layout, shape)),
      unfractured,
    ),
  }),
};
