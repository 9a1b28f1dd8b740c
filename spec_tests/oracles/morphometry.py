"""docs/spec/morphometry.md, loop by loop, for one image whose heights are all known."""

from statistics import fmean, quantiles


def height_losses(heights, normal_heights):
    relative = [
        [h / n for h, n in zip(*pair, strict=True)] for pair in zip(heights, normal_heights, strict=True)
    ]
    sizes = [fmean(own) for own in relative]
    expected = [quantiles(sizes, n=4, method="inclusive")[2]] * len(sizes)
    for _ in range(2):
        sound = [v for v, own in enumerate(relative) if min(own) > 0.85 * expected[v]]
        for v, own in enumerate(relative):
            values = [sizes[other] for other in sound if other != v]
            weights = [2.0 ** (1 - abs(other - v)) for other in sound if other != v]
            if not values or own[2] >= 0.85 * fmean(values, weights):
                values, weights = [*values, own[2]], [*weights, 0.5]
            expected[v] = fmean(values, weights)
    return [[1 - height / size for height in own] for own, size in zip(relative, expected, strict=True)]


def reaches(value, boundary):
    return value + 1e-9 >= boundary


def band(loss):
    return sum(reaches(loss, boundary) for boundary in (0.2, 0.25, 0.4))


def default_grades(heights, normal_heights, spreads):
    losses = height_losses(heights, normal_heights)
    collapse = [1 - ((1 - a) + (1 - m)) / ((1 - p) + 1) for a, m, p in losses]
    grades = [
        max(band(max(own)), 2 * reaches(index, 0.175)) for own, index in zip(losses, collapse, strict=True)
    ]
    for v, index in enumerate(collapse):
        beside_moderate = any(grade >= 2 for other, grade in enumerate(grades) if other != v)
        _, m, p = losses[v]
        borderline = reaches(m, 0.15) and reaches(m, 3 * spreads[1]) and reaches(0.875 * (1 - p), 1 - m)
        if borderline or reaches(index, max(0.09 if beside_moderate else 0.13, 2 * spreads[0])):
            grades[v] = max(grades[v], 1)
    return grades


def genant_grades(heights):
    grades = []
    for v, (a, m, p) in enumerate(heights):
        adjacent = fmean(own[2] for other, own in enumerate(heights) if abs(other - v) == 1)
        grades.append(band(1 - min(a / p, m / p, p / adjacent)))
    return grades


def z_scores(heights, normal_heights, deviations):
    """For each vertebra, the z of each ratio that it has, by name."""
    relative = [
        [h / n for h, n in zip(*pair, strict=True)] for pair in zip(heights, normal_heights, strict=True)
    ]
    scores = []
    for v, (a, m, p) in enumerate(relative):
        near = [own[2] for other, own in enumerate(relative) if abs(other - v) in (1, 2)]
        predicted = fmean(height for height in near if height >= 0.85 * max(near))
        ratios = {
            "a/p": a / p,
            "m/p": m / p,
            "p/above": p / relative[v - 1][2] if v > 0 else None,
            "p/below": p / relative[v + 1][2] if v + 1 < len(relative) else None,
            "a/pp": a / predicted,
            "m/pp": m / predicted,
            "p/pp": p / predicted,
        }
        pairs = zip(ratios.items(), deviations[v], strict=True)
        scores.append({name: (1 - ratio) / deviation for (name, ratio), deviation in pairs if ratio})
    return scores


def eastell_grades(heights, normal_heights, deviations):
    grades = []
    for z in z_scores(heights, normal_heights, deviations):
        worst = max(value for name, value in z.items() if not name.endswith("pp"))
        grades.append(2 if worst >= 4 else 1 if worst >= 3 else 0)
    return grades


def mccloskey_grades(heights, normal_heights, deviations):
    grades, losses = [], height_losses(heights, normal_heights)
    for z, own in zip(z_scores(heights, normal_heights, deviations), losses, strict=True):
        anterior_wedge = z["a/p"] >= 3 and z["a/pp"] >= 3
        posterior_wedge = z["p/pp"] >= 3 and z["a/p"] <= -3
        biconcave = z["m/p"] >= 3 and z["m/pp"] >= 3
        crush = z["p/pp"] >= 3 and z["a/pp"] >= 3
        grades.append(
            max(band(max(own)), 1) if anterior_wedge or posterior_wedge or biconcave or crush else 0
        )
    return grades
