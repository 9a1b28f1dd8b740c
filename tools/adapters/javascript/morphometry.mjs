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

// MORPH-RELATIVE. A row of normals starts with its three heights.
const relativeHeights = (heights, normal) =>
  heights.map((three, level) => three.map((height, which) => ratio(height, normal[level][which])));

// MORPH-SOUND to MORPH-LOSS.
function heightLosses(heights, normalHeights) {
  const relative = relativeHeights(heights, normalHeights);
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

const greatestKnown = (values) => (values.some(isKnown) ? greatest(known(values)) : NaN);

// MORPH-PATTERNS.
const patternStrengths = (losses) =>
  Object.values(PATTERNS).map((pattern) => {
    const weights = pattern.filter((_, which) => isKnown(losses[which]));
    return dot(weights, known(losses)) / Math.sqrt(dot(weights, weights));
  });

// MORPH-BANDS.
const reaches = (value, boundary) => value + 1e-9 >= boundary;
const band = (loss) => [0.2, 0.25, 0.4].filter((boundary) => reaches(loss, boundary)).length;

const gradeLoss = (loss, abnormal) => Math.max(band(loss), abnormal ? 1 : 0);

// MORPH-COLLAPSE.
function collapseIndex(losses) {
  const [a, m, p] = losses.map((loss) => 1 - loss);
  return 1 - ratio(a + (isKnown(m) ? m : (a + p) / 2), p + 1);
}

// MORPH-BORDERLINE. A row of normals ends with its three spreads.
function isBorderline([a, m, p], normal) {
  const isDeep = (loss, spread) => reaches(loss, greatestKnown([0.15, 3 * spread]));
  if (!isKnown(m)) return isDeep((a + p) / 2, normal[5]);
  return isDeep(m, normal[4]) && reaches(0.875 * (1 - p), 1 - m);
}

// MORPH-LIMIT and MORPH-GRADE. Each rule gives a vertebra's grade, its score and limit, a strength for each kind of
// deformity, and whether it had a neighbour by which to assess a crush.
function defaultRule({ losses, normal }) {
  const [worst, collapse] = [losses.map(greatestKnown), losses.map(collapseIndex)];
  const isModerate = (level) => band(worst[level]) >= 2 || reaches(collapse[level], 0.175);
  return losses.map((three, level) => {
    const others = range(losses.length).filter((other) => other !== level);
    const usual = isKnown(three[1]) && others.some(isModerate) ? 0.09 : 0.13;
    const limit = greatestKnown([usual, 2 * normal[level][3]]);
    const abnormal = reaches(collapse[level], limit) || isBorderline(three, normal[level]);
    return {
      grade: Math.max(gradeLoss(worst[level], abnormal), isModerate(level) ? 2 : 0),
      score: collapse[level],
      limit,
      strengths: patternStrengths(three),
      hasNeighbour: others.some((other) => worst[other] < 0.15),
    };
  });
}

// MORPH-GENANT.
const genantRule = ({ heights }) =>
  heightRatios(heights).map((ratios) => {
    const strengths = ratios.map((value) => 1 - value);
    const score = greatestKnown(strengths);
    return { grade: band(score), score, limit: 0.2, strengths, hasNeighbour: isKnown(ratios[2]) };
  });

// MORPH-PREDICTED and MORPH-SHORTFALL.
function shortfalls(heights, normalHeights) {
  const relative = relativeHeights(heights, normalHeights);
  const posteriorAt = (level) => relative[level]?.[POSTERIOR] ?? NaN;
  return relative.map(([a, m, p], level) => {
    const near = [-2, -1, 1, 2].map((step) => posteriorAt(level + step)).filter((height) => height > 0);
    const predicted = average(near.filter((height) => height >= SOUND_SHARE * greatest(near)));
    const adjacent = [-1, 1].map((step) => ratio(p, posteriorAt(level + step)));
    const ratios = [ratio(a, p), ratio(m, p), ...adjacent, a / predicted, m / predicted, p / predicted];
    return ratios.map((value) => 1 - value);
  });
}

const zScores = ({ heights, normal, deviations }) =>
  shortfalls(heights, normal).map((seven, level) => seven.map((value, k) => ratio(value, deviations[level][k])));

// MORPH-EASTELL.
const eastellRule = (image) =>
  zScores(image).map(([wedge, biconcave, above, below]) => {
    const strengths = [wedge, biconcave, greatestKnown([above, below])];
    const score = greatestKnown(strengths);
    const grade = [3, 4].filter((boundary) => score >= boundary).length;
    return { grade, score, limit: 3, strengths, hasNeighbour: isKnown(strengths[2]) };
  });

// MORPH-MCCLOSKEY. Math.min is NaN if either value is.
const mccloskeyRule = (image) =>
  zScores(image).map(([aP, mP, , , aPp, mPp, pPp], level) => {
    const wedge = greatestKnown([Math.min(aP, aPp), Math.min(pPp, -aP)]);
    const strengths = [wedge, Math.min(mP, mPp), Math.min(pPp, aPp)];
    const score = greatestKnown(strengths);
    const grade = score >= 3 ? gradeLoss(greatestKnown(image.losses[level]), true) : 0;
    return { grade, score, limit: 3, strengths, hasNeighbour: isKnown(pPp) };
  });

const RULES = { default: defaultRule, genant: genantRule, eastell: eastellRule, mccloskey: mccloskeyRule };

function isSquat(points, { upper, lower }) {
  const length = (from, to) => distance(points[from], points[to]);
  const walls = length(upper[0], lower[0]) + length(upper.at(-1), lower.at(-1));
  return walls < 0.65 * (length(upper[0], upper.at(-1)) + length(lower[0], lower.at(-1)));
}

// MORPH-KIND and MORPH-UNASSESSED.
function gradeHeights(heights, { normal, deviations, rule }, mayBeCrushed) {
  const losses = heightLosses(heights, normal);
  return RULES[rule]({ heights, losses, normal, deviations }).map((answer, level) => {
    const { grade, score, limit, strengths, hasNeighbour } = answer;
    const isWithheld = grade === 0 && !hasNeighbour && mayBeCrushed(level);
    const loss = isWithheld ? NaN : greatestKnown(losses[level]);
    if (isWithheld || !isKnown(score)) return { loss, grade: NaN, deformity: null, score: NaN, limit: NaN };
    const deformity = grade === 0 ? "none" : Object.keys(PATTERNS)[strengths.indexOf(greatestKnown(strengths))];
    return { loss, grade, deformity, score, limit };
  });
}

// MORPH-FLAGGED.
function gradeImage({ layout, points, flagged, ...grading }) {
  const heights = vertebraHeights(layout, points);
  const isFlagged = layout.vertebrae.map((each) => flagged.includes(each.name) && hasVertebra(points, each));
  const squat = (level) => hasVertebra(points, layout.vertebrae[level]) && isSquat(points, layout.vertebrae[level]);
  const trusted = heights.map((three, level) => (isFlagged[level] ? UNKNOWN : three));
  const amongAll = gradeHeights(heights, grading, squat);
  const amongTrusted = gradeHeights(trusted, grading, (level) => squat(level) || isFlagged.includes(true));
  const graded = isFlagged.map((flag, level) => (flag ? amongAll : amongTrusted)[level]);
  return {
    height_losses: column(graded, "loss"),
    grades: column(graded, "grade"),
    deformities: column(graded, "deformity"),
    scores: column(graded, "score"),
    limits: column(graded, "limit"),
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

const robustDeviation = (values) => 1.4826 * median(values.map(Math.abs));

// MORPH-UNFRACTURED, MORPH-SPREAD and MORPH-DEVIATION.
function learnNormals({ layout, points, unfractured }) {
  const allHeights = points.map((shape) => vertebraHeights(layout, shape));
  const usable = allHeights.map((heights, image) =>
    heights.map((three, level) => three.map((height) => (unfractured[image][level] && height > 0 ? height : NaN))),
  );
  let unmarked = usable;
  for (let pass = 0; pass < 2; pass++) {
    const normal = normalHeightsOf(unmarked);
    unmarked = usable.map((heights) =>
      heightLosses(heights, normal).map((losses, level) => (greatestKnown(losses) >= 0.2 ? UNKNOWN : heights[level])),
    );
  }
  const normal = normalHeightsOf(unmarked);
  const strengths = unmarked.flatMap((heights) => heightLosses(heights, normal)).map(patternStrengths);
  const spreads = range(3).map((pattern) => robustDeviation(column(strengths, pattern)));
  const byImage = unmarked.map((heights) => shortfalls(heights, normal));
  const deviations = normal.map((_, level) =>
    range(7).map((k) => {
      const own = known(column(column(byImage, level), k));
      return robustDeviation(own.length >= 50 ? own : column(byImage.flat(), k));
    }),
  );
  return { normal: normal.map((three) => [...three, ...spreads]), deviations };
}

export const operations = {
  vertebra_heights: ({ layout, points }) => ({ heights: vertebraHeights(layout, points) }),
  height_ratios: ({ heights }) => ({ ratios: heightRatios(heights) }),
  height_losses: ({ heights, normal_heights }) => ({ losses: heightLosses(heights, normal_heights) }),
  pattern_strengths: ({ losses }) => ({ strengths: patternStrengths(losses) }),
  grade_loss: ({ loss, abnormal }) => ({ grade: gradeLoss(loss, abnormal) }),
  grade_vertebrae({ layout, points, normal }) {
    const rows = Array.isArray(normal) ? normal : layout.vertebrae.map(() => [...UNKNOWN, ...UNKNOWN]);
    const { height_losses, grades, deformities } = gradeImage({
      layout,
      points,
      normal: rows,
      flagged: [],
      rule: "default",
    });
    return { height_losses, grades, deformities };
  },
  grade_by_rule: gradeImage,
  normal_ratios: (input) => ({ normal: learnNormals(input).normal }),
  ratio_deviations: (input) => ({ deviations: learnNormals(input).deviations }),
};
