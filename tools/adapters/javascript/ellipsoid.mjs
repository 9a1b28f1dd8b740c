// ellipsoid.md: limits on the shape parameters.
import { bisect, clip, sum } from "./numbers.mjs";

// LIMIT-DISTANCE.
const squaredMahalanobis = (b, variances) => sum(b.map((value, mode) => value ** 2 / variances[mode]));

// Only whole numbers and halves occur, so Γ(v) = (v − 1) Γ(v − 1) ends at Γ(1) = 1 or Γ(½) = √π.
function logGamma(value) {
  if (value > 1) return Math.log(value - 1) + logGamma(value - 1);
  return value === 1 ? 0 : Math.log(Math.PI) / 2;
}

function chiSquaredDistribution(value, degrees) {
  const half = value / 2;
  let power = degrees / 2;
  let term = Math.exp(power * Math.log(half) - half - logGamma(power + 1));
  let total = 0;
  while (total + term > total) {
    total += term;
    power += 1;
    term *= half / power;
  }
  return total;
}

// LIMIT-QUANTILE and LIMIT-NO-MODES.
function chiSquaredQuantile(probability, degrees) {
  if (degrees === 0) return 0;
  // No probability that a double can tell from 1 lies this far out.
  const beyond = degrees + 20 * Math.sqrt(degrees) + 100;
  return bisect((value) => chiSquaredDistribution(value, degrees) - probability, 0, beyond);
}

// LIMIT-INSIDE and LIMIT-EUCLIDEAN.
function limitToEllipsoid(b, variances, limit) {
  if (squaredMahalanobis(b, variances) <= limit) return b;
  const pulledIn = (multiplier) => b.map((value, mode) => (value * variances[mode]) / (variances[mode] + multiplier));
  const beyond = Math.sqrt(sum(b.map((value, mode) => variances[mode] * value ** 2)) / limit);
  return pulledIn(bisect((multiplier) => limit - squaredMahalanobis(pulledIn(multiplier), variances), 0, beyond));
}

export const constrainShape = (b, variances) => limitToEllipsoid(b, variances, chiSquaredQuantile(0.98, b.length));

// LIMIT-BOX.
const limitToBox = (b, variances) =>
  b.map((value, mode) => clip(value, -3 * Math.sqrt(variances[mode]), 3 * Math.sqrt(variances[mode])));

export const operations = {
  mahalanobis: ({ b, variances }) => ({ squared: squaredMahalanobis(b, variances) }),
  chi_squared_quantile: ({ probability, degrees }) => ({ quantile: chiSquaredQuantile(probability, degrees) }),
  limit_to_ellipsoid: ({ b, variances, limit }) => ({ b: limitToEllipsoid(b, variances, limit) }),
  constrain_shape: ({ b, variances }) => ({ b: constrainShape(b, variances) }),
  limit_to_box: ({ b, variances }) => ({ b: limitToBox(b, variances) }),
};
