from spec_tests.mutants.mutant import edited, replaced
from spinefit.shape import ellipsoid

MUTANTS = [
    edited(
        "deviations-for-variances",
        "mahalanobis",
        "LIMIT-BOUND",
        "b² is divided by √λ, not by λ.",
        ellipsoid.mahalanobis_squared,
        "b / variances",
        "b / variances**0.5",
    ),
    replaced(
        "radial-projection",
        "limit_to_ellipsoid",
        "LIMIT-NEAREST",
        "b is scaled towards the origin, which is not the nearest point of the ellipsoid.",
        lambda b, variances, limit: {"b": b * min(1, (limit / (b**2 / variances).sum()) ** 0.5)},
    ),
]
