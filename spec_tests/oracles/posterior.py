"""docs/spec/posterior.md, a level, a site and a cell at a time.

A shape or a change is a dict from the layout's number of a point to a complex number. Clicks, levels, amounts
and log odds are dicts by vertebra, which leave out what is missing. A stage's votes are a dict by vertebra of
its pose V and its sites' accumulators, each a dict from reference pixel to votes.
"""

import math
from collections import namedtuple
from functools import partial
from statistics import median

import numpy as np

from spec_tests.oracles import frames, voting
from spec_tests.oracles.geometry import apply, average, clip, fit, inverse
from spec_tests.oracles.spine import centre

Level = namedtuple("Level", "covered mean modes variances anchors click_error place")
WHOLE = [0] * 8
KINDS = [
    ([0.5, 0.5, 0, 0, 0, 0, 1, 0], 0.5),
    ([0, 0, 0.6, 0.4, 0, 0, 0, 0], 0.2),
    ([0, 0, 0, 0, 0.5, 0.5, 0, 1], 0.2),
    ([0.9, 0.1, 0, 0, 0, 0, 0, 0], 0.05),
    ([0, 0, 0, 0, 0.9, 0.1, 0, 0], 0.05),
]
SUNKEN = [
    ([0.2, 0, 0.9, 0, 0, 0, 0, 0], 0.2),
    ([0.5, 0.4, 0.35, 0.05, 0.05, 0.05, 0.6, 0.1], 0.3),
    ([0, 0, 0.45, 0.25, 0.2, 0.2, 0, 0.4], 0.1),
]


def vector(z):
    return np.array([z.real, z.imag])


def moved(pose, shape):
    return dict(zip(shape, apply(pose, shape.values()), strict=True))


def plus(shape, amounts, changes):
    pairs = list(zip(amounts, changes, strict=True))
    return {k: z + sum(amount * change[k] for amount, change in pairs) for k, z in shape.items()}


def site(outline, q, j, shape):
    k, f = j * len(outline) // q, j * len(outline) % q / q
    return (1 - f) * shape[outline[k]] + f * shape[outline[(k + 1) % len(outline)]]


def sites(outline, n_sites, shape):
    return [site(outline, n_sites or len(outline), j, shape) for j in range(n_sites or len(outline))]


def fuse(fits):
    return {k: average([x[k] for x in fits if k in x]) for k in {k for x in fits for k in x}}


def basis_of(level):
    x = level.mean
    poses = [dict.fromkeys(x, 1), dict.fromkeys(x, 1j), moved((0.3, 0), x), moved((0.3j, 0), x)]
    return poses + [moved((v**0.5, 0), mode) for mode, v in zip(level.modes, level.variances, strict=True)]


def most_probable(mean, basis, measurements):
    """The shape and its u. A measurement is a function of a shape, a place and a precision."""
    left, right = np.eye(len(basis)), np.zeros(len(basis))
    for z, y, precision in measurements:
        j = np.array([vector(z(change)) for change in basis]).T
        w = precision * np.eye(2) if np.isscalar(precision) else precision
        left += j.T @ w @ j
        right += j.T @ w @ vector(y - z(mean))
    u = np.linalg.solve(left, right).tolist()
    return plus(mean, u, basis), u


def measured_centres(layout, level, pose, clicks):
    """For each click, the function G and the place c."""
    return [
        (
            partial(centre, layout[v]),
            apply(inverse(pose), [clicks[v]])[0] - (a - centre(layout[v], level.mean)),
        )
        for v, a in zip(level.covered, level.anchors, strict=True)
        if v in clicks
    ]


def click_variance(level, centres, x):
    return max(level.click_error**2, median([abs(g(x) - c) ** 2 for g, c in centres] or [0]) / 2)


def weighted_clicks(level, centres, x):
    s = click_variance(level, centres, x)
    return [(g, c, 6 / (4 * s + abs(g(x) - c) ** 2)) for g, c in centres]


def fitted_levels(levels, clicks):
    return {v: level for v, level in levels.items() if v in clicks or not clicks}


def placed(sources, clicks, factor):
    if len(set(clicks)) > 1:
        return fit(sources, clicks)
    return factor, average([click - factor * z for z, click in zip(sources, clicks, strict=True)])


def starting_poses(levels, clicks, size, spacing):
    diagonal, usual = math.hypot(*size), {}
    for v, level in levels.items():
        factor, shift, unit_mm = level.place
        length = unit_mm / spacing if unit_mm and spacing else abs(factor) * diagonal
        usual[v] = factor / abs(factor) * length, shift * diagonal + complex(size[1] - 1, size[0] - 1) / 2
    if not clicks:
        return usual
    fitted, poses = fitted_levels(levels, clicks), {}
    usual_clicks = [
        apply(usual[v], [level.anchors[level.covered.index(v)]])[0] for v, level in fitted.items()
    ]
    carry = placed(usual_clicks, [clicks[v] for v in fitted], 1)
    for v, level in fitted.items():
        pairs = [(a, clicks[w]) for w, a in zip(level.covered, level.anchors, strict=True) if w in clicks]
        poses[v] = placed(*zip(*pairs, strict=True), carry[0] * usual[v][0])
    return poses


def start(layout, levels, clicks, size, spacing):
    fits = []
    for v, pose in starting_poses(levels, clicks, size, spacing).items():
        level = levels[v]
        measurements = weighted_clicks(level, measured_centres(layout, level, pose, clicks), level.mean)
        fits.append(moved(pose, most_probable(level.mean, basis_of(level), measurements)[0]))
    return fuse(fits)


def vote(layout, voters, image, clicks, fused):
    """voters: for each vertebra, this stage's settings, frame, pool and forests."""
    votes = {}
    for v, (stage, frame, pool, forests) in voters.items():
        if layout[v].outline[0] in fused and (v in clicks or not clicks):
            places = sites(layout[v].outline, stage.n_sites, fused)
            pose = fit(frame.mean, places)
            places = apply(inverse(pose), places)
            reference = frames.reference_image(image, pose, places, frame, stage)
            located = (frames.locate(frame, j, place, stage) for j, place in enumerate(places))
            pairs = zip(forests, located, strict=True)
            votes[v] = pose, [voting.accumulate(trees, pool, reference, *at, stage) for trees, at in pairs]
    return votes


def window(accumulator, p, width):
    """The mass, the mean and the covariance."""
    total, mass, first, second = sum(accumulator.values()), 0, np.zeros(2), np.zeros((2, 2))
    for cell, value in accumulator.items():
        if value:
            g, d = value / total * math.exp(-(abs(cell - p) ** 2) / (2 * width**2)), vector(cell - p)
            mass, first, second = mass + g, first + g * d, second + g * np.outer(d, d)
    mu = first / (mass + 1e-9)
    return mass, p + complex(*mu), second / (mass + 1e-9) - np.outer(mu, mu)


def precision_of(mass, covariance, c, stage):
    doubt, turn = stage.vote_doubt * (mass + 0.01) / (mass + 1e-9), np.array([vector(c), vector(1j * c)]).T
    return np.linalg.inv(
        turn @ (doubt * (covariance + np.eye(2) / 4) + stage.residual**2 * np.eye(2)) @ turn.T
    )


def axes(vertebra, x):
    front, back = ((x[vertebra.upper[end]] + x[vertebra.lower[end]]) / 2 for end in (0, -1))
    return (
        front,
        back,
        average([x[low] - x[up] for up, low in zip(vertebra.upper, vertebra.lower, strict=True)]),
    )


def endplate_modes(vertebra, x):
    (front, back, h), modes = axes(vertebra, x), [dict.fromkeys(x, 0) for _ in range(6)]
    for k in vertebra.outline:
        b, d = np.linalg.solve(np.array([vector(back - front), vector(h)]).T, vector(x[k] - front)).tolist()
        b = clip(b, 0, 1)
        for row, profile in enumerate([1 - b, 4 * b * (1 - b), 1]):
            modes[2 * row][k] = h * profile * clip(0.5 - d, 0, 1)
            modes[2 * row + 1][k] = -h * profile * clip(0.5 + d, 0, 1)
    return modes


def without_pose(change, x):
    centred = moved((1, -average(list(change.values()))), change)
    share = sum(x[k].conjugate() * centred[k] for k in x) / sum(abs(z) ** 2 for z in x.values())
    return plus(centred, [-share], [x])


def fracture_modes(layout, level, v):
    x, (front, back, h) = level.mean, axes(layout[v], level.mean)
    sigma = {k: (w < v) - (w > v) for w in level.covered for k in layout[w].outline}
    wedge = {k: sigma[k] * 0.5j * (h / (front - back)).imag * (x[k] - back) for k in x}
    crush = {k: sigma[k] * h / 2 for k in x}
    return [without_pose(mode, x) for mode in (*endplate_modes(layout[v], x), wedge, crush)]


def in_place(layout, level, mode):
    centres = [(partial(centre, layout[v]), 0, 1 / 0.06**2) for v in level.covered]
    return most_probable(mode, basis_of(level), centres)[0]


def pose_and_shape(level, fused):
    pose = fit(list(level.mean.values()), [fused[k] for k in level.mean])
    return pose, moved(inverse(pose), {k: fused[k] for k in level.mean})


def sites_voted_for(layout, level, votes):
    """Each site's vertebra, its number, and the function that finds it on a shape."""
    for v in (v for v in level.covered if v in votes):
        q = len(votes[v][1])
        yield from ((v, j, partial(site, layout[v].outline, q, j)) for j in range(q))


def prior(layout, level, amounts, log_odds):
    mean, basis = level.mean, basis_of(level)
    for v in level.covered:
        if v in amounts:
            mean = plus(mean, amounts[v], fracture_modes(layout, level, v))
        if log_odds.get(v, math.nan) > -2.5:
            basis += [moved((0.1, 0), mode) for mode in fracture_modes(layout, level, v)]
    return mean, basis


def estimate(layout, levels, clicks, fused, stage, votes, amounts, log_odds):
    """Each fitted level's fit under the last window."""
    levels, fits = fitted_levels(levels, clicks), {}
    poses = {own: pose_and_shape(level, fused)[0] for own, level in levels.items()}
    for width in stage.windows:
        for own, level in levels.items():
            pose, seen, residuals = poses[own], [], []
            for v, j, z in sites_voted_for(layout, level, votes):
                (frame_pose, accumulators), outline = votes[v], layout[v].outline
                mass, mean, covariance = window(
                    accumulators[j], apply(inverse(frame_pose), [z(fused)])[0], width
                )
                c, y = frame_pose[0] / pose[0], apply(inverse(pose), apply(frame_pose, [mean]))[0]
                w = precision_of(mass, covariance, c, stage)
                seen.append((z, y, w))
                if j * len(outline) % len(accumulators) == 0:
                    pull = (stage.residual * abs(c)) ** 2 * w if stage.shape_constraint else np.eye(2)
                    residuals.append((outline[j * len(outline) // len(accumulators)], y, pull))
            centres = measured_centres(layout, level, pose, clicks)
            seen += weighted_clicks(level, centres, moved(inverse(pose), fused))
            x, _ = most_probable(*prior(layout, level, amounts, log_odds), seen)
            for k, y, pull in residuals:
                x[k] += complex(*pull @ vector(y - x[k]))
            fits[own] = moved(pose, x)
        fused = fuse(list(fits.values()))
    return fits


def hypotheses(fracture_prior, has_middle, severe=False):
    """Pairs of amounts and a prior."""
    kinds = KINDS if has_middle else KINDS[:1] + KINDS[2:]
    kinds = kinds + SUNKEN if severe and has_middle else kinds
    losses = [0.22, 0.33, 0.46, 0.65] if severe else [0.22, 0.33, 0.46]
    each = fracture_prior / (len(losses) * sum(share for _, share in kinds))
    return [(WHOLE, 1 - fracture_prior)] + [
        ([loss * a for a in amounts], each * share) for amounts, share in kinds for loss in losses
    ]


def density_of(accumulator, stage):
    total = sum(accumulator.values())
    values = {cell: votes / total for cell, votes in accumulator.items()}
    for along in (1, 1j):
        blurred = {}
        for cell in values:
            near = {
                cell + k * along: math.exp(-k * k / 4.5) for k in range(-6, 7) if cell + k * along in values
            }
            blurred[cell] = sum(weight * values[other] for other, weight in near.items()) / sum(near.values())
        values = blurred
    return {cell: value * (2 * stage.d_search + 1) ** 2 for cell, value in values.items()}


def site_weight(densities, stage):
    peak = average([max(density.values()) for density in densities])
    return stage.fracture_weight * (min(peak, 8) / 5) ** 2.5 / len(densities)


def log_and_step(density, p):
    corner, side = next(iter(density)), math.isqrt(len(density))
    (i, f), (j, g) = (divmod(clip(each, 0, side - 1.001), 1) for each in vector(p - corner).tolist())
    a, b, c, d = (density[corner + complex(i, j) + offset] for offset in (0, 1, 1j, 1 + 1j))
    rho = 0.1 + (1 - g) * ((1 - f) * a + f * b) + g * ((1 - f) * c + f * d)
    return math.log(rho), 2.25 * complex(
        (1 - g) * (b - a) + g * (d - c), (1 - f) * (c - a) + f * (d - b)
    ) / rho


def with_densities(stages):
    return [
        (stage, {v: (pose, [density_of(each, stage) for each in maps]) for v, (pose, maps) in votes.items()})
        for stage, votes in stages
        if stage.fracture_weight
    ]


def climber(layout, level, clicks, fused, stages, earlier):
    """A function from the covered vertebrae's amounts to the score without the prior, and the fit."""
    pose, first = pose_and_shape(level, fused)
    centres, basis = measured_centres(layout, level, pose, clicks), basis_of(level)
    s = click_variance(level, centres, first)
    modes = [mode for v in level.covered for mode in fracture_modes(layout, level, v)]
    bent_back = [in_place(layout, level, mode) for mode in modes]
    before = [amount for v in level.covered for amount in earlier.get(v, WHOLE)]
    voted = [
        (z, votes[v][0], votes[v][1][j], site_weight(votes[v][1], stage))
        for stage, votes in stages
        for v, j, z in sites_voted_for(layout, level, votes)
    ]

    def look(x):
        total, measurements = 0, []
        for g, c in centres:
            ratio = 1 + abs(g(x) - c) ** 2 / (4 * s)
            total -= 3 * math.log(ratio)
            measurements.append((g, g(x) + (c - g(x)) / ratio, 6 / (4 * s)))
        for z, frame_pose, density, weight in voted:
            log, step = log_and_step(density, apply(inverse(frame_pose), apply(pose, [z(x)]))[0])
            total, c = total + weight * log, frame_pose[0] / pose[0]
            measurements.append((z, z(x) + c * step, weight / (2.25 * abs(c) ** 2)))
        return total, measurements

    def climb(amounts):
        tried = [amount for v in level.covered for amount in amounts.get(v, WHOLE)]
        mean, x = plus(level.mean, tried, modes), plus(first, np.subtract(tried, before).tolist(), bent_back)
        for _ in range(4):
            x, u = most_probable(mean, basis, look(x)[1])
        return look(x)[0] - sum(each**2 for each in u) / 2, moved(pose, x)

    return climb


def weigh(layout, levels, clicks, fused, stages, earlier, fracture_prior, severe=False):
    """The amounts, the log odds and the fused outlines. stages: pairs of settings and votes."""
    stages = with_densities(stages)
    levels, amounts, bounds = fitted_levels(levels, clicks), {}, []
    climbers = {v: climber(layout, level, clicks, fused, stages, earlier) for v, level in levels.items()}
    candidates = hypotheses(fracture_prior, any(len(vertebra.upper) == 3 for vertebra in layout), severe)
    while True:
        odds, means, fits = {}, {}, []
        for v, climb in climbers.items():
            scores, shapes = zip(*(climb(amounts | {v: own}) for own, _ in candidates), strict=True)
            whole, *broken = (score + math.log(p) for score, (_, p) in zip(scores, candidates, strict=True))
            weights = [math.exp(score - max(broken)) for score in broken]
            odds[v] = max(broken) + math.log(sum(weights)) - whole
            means[v] = np.average([own for own, _ in candidates[1:]], axis=0, weights=weights).tolist()
            fits.append(shapes[1 + broken.index(max(broken)) if v in amounts else 0])
        open_ = {v: odds[v] for v in levels if v not in amounts}
        winners = [
            v for v in open_ if odds[v] > 0 and all(open_.get(w, 0) <= odds[v] for w in levels[v].covered)
        ]
        if not winners:
            break
        amounts |= {v: means[v] for v in winners}
        bounds += [(w, min(odds[w] - odds[v], 0)) for v in winners for w in (v - 1, v + 1) if w in levels]
    for v, bound in bounds:
        odds[v] = max(odds[v], bound)
    return amounts, odds, fused if amounts.keys() == earlier.keys() else fuse(fits)


def search(layout, levels, voters, fracture_prior, image, clicks, spacing, severe=False):
    """The start and the result, for all covered vertebrae. voters: of each stage, as `vote` takes them."""
    first = fused = start(layout, levels, clicks, (len(image), len(image[0])), spacing)
    stages, amounts, odds = [], {}, {}
    for own in voters:
        stage, votes = next(iter(own.values())).stage, vote(layout, own, image, clicks, fused)
        stages.append((stage, votes))
        if stage.fracture_weight and fracture_prior and layout[0].upper:
            amounts, odds, fused = weigh(
                layout, levels, clicks, fused, stages, amounts, fracture_prior, severe
            )
        fused = fuse(list(estimate(layout, levels, clicks, fused, stage, votes, amounts, odds).values()))
    return first, fused


def shrink_factor(levels, last_voters, size, clicks, spacing):
    if size[0] * size[1] < 4_000_000:
        return 1
    poses = starting_poses(levels, clicks, size, spacing)
    mean = last_voters[min(poses)].frame.mean
    r = math.sqrt(average([abs(z - average(mean)) ** 2 for z in mean]))
    scale = min(abs(factor) for factor, _ in poses.values())
    return math.floor(min(max(scale / (1.5 * r), 1), math.sqrt(size[0] * size[1] / 250_000), *size))


def shrunk(image, k):
    """The smaller image, and the pose from it to the given one."""

    def block(i, j):
        return average([image[k * j + y][k * i + x] for y in range(k) for x in range(k)])

    rows = [[block(i, j) for i in range(len(image[0]) // k)] for j in range(len(image) // k)]
    return rows, (k, (k - 1) * (1 + 1j) / 2)
