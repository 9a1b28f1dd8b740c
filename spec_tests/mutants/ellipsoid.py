from spec_tests.mutants.mutant import edited, replaced, with_inputs
from spinefit.clm.algorithm1 import constrain
from spinefit.shape import box, ellipsoid

MUTANTS = [
    edited(
        "deviations-for-variances",
        "mahalanobis",
        "LIMIT-DISTANCE",
        "b² is divided by √λ, not by λ.",
        ellipsoid.mahalanobis_squared,
        "b / variances",
        "b / variances**0.5",
    ),
    with_inputs(
        "wrong-tail",
        "chi_squared_quantile",
        "LIMIT-QUANTILE",
        "The quantile is of the upper tail.",
        lambda given: {"probability": 1 - given["probability"]},
    ),
    replaced(
        "radial-projection",
        "limit_to_ellipsoid",
        "LIMIT-EUCLIDEAN",
        "b is scaled towards the origin, which is not the nearest point of the ellipsoid.",
        lambda b, variances, limit: {"b": b * min(1, (limit / (b**2 / variances).sum()) ** 0.5)},
    ),
    replaced(
        "each-mode-clipped",
        "limit_to_ellipsoid",
        "LIMIT-NEAREST",
        "Each mode is clipped on its own, which is a box.",
        lambda b, variances, limit: {"b": box.limit_to_box(b, variances, limit**0.5)},
    ),
    with_inputs(
        "limit-squared",
        "limit_to_ellipsoid",
        "LIMIT-NEAREST",
        "M_t is compared with the distance, not with its square.",
        lambda given: {"limit": given["limit"] ** 2},
    ),
    edited(
        "one-degree-too-few",
        "constrain_shape",
        "LIMIT-QUANTILE",
        "χ² has t − 1 degrees of freedom, not t.",
        constrain,
        "len(b)",
        "max(len(b) - 1, 0)",
    ),
    edited(
        "two-degrees-a-mode",
        "constrain_shape",
        "LIMIT-QUANTILE",
        "χ² has 2t degrees of freedom, not t.",
        constrain,
        "len(b)",
        "2 * len(b)",
    ),
    edited(
        "ninety-five-percent",
        "constrain_shape",
        "LIMIT-QUANTILE",
        "The quantile is 0.95, not 0.98.",
        constrain,
        "PLAUSIBLE_SHARE",
        "0.95",
    ),
    edited(
        "three-lambda",
        "limit_to_box",
        "LIMIT-BOX",
        "The limits are ±3λ, as the paper prints them, not ±3√λ.",
        box.limit_to_box,
        "np.sqrt(variances)",
        "variances",
    ),
]
