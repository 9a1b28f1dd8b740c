from spec_tests.mutants.mutant import edited, with_inputs
from spinefit.clm import frame, sampling

MUTANTS = [
    with_inputs(
        "about-the-origin",
        "perturb_pose",
        "SAMPLE-PERTURB",
        "The perturbation turns about the origin, not the mean's centroid.",
        lambda given: {"centre": [0, 0]},
    ),
    edited(
        "frame-one-short",
        "make_frame",
        "FRAME-WHOLE",
        "The frame is a pixel too small: both lo and hi are in it.",
        frame.make_frame,
        "2 * stage.margin + 1",
        "2 * stage.margin",
    ),
    with_inputs(
        "poses-rounded-down",
        "plan_views",
        "SAMPLE-VIEWS",
        "n_poses is rounded down to a multiple of N, not up.",
        lambda given: {
            "stage": given["stage"] | {"n_poses": given["stage"]["n_poses"] + 1 - len(given["shapes"])}
        },
    ),
    edited(
        "halves-to-even",
        "locate_points",
        "FRAME-LOCATE",
        "Halves are rounded to even, not up.",
        frame.nearest_pixels,
        "np.floor(points + 0.5)",
        "np.rint(points)",
    ),
    with_inputs(
        "no-contrast",
        "reference_image",
        "FRAME-IMAGE",
        "The contrast is not evened out.",
        lambda given: {"stage": {"contrast_radius": 0}},
    ),
    edited(
        "open-range",
        "sample_offsets",
        "SAMPLE-OFFSETS",
        "Offsets never reach +d_max.",
        sampling.draw_offsets,
        "2 * stage.d_max + 1",
        "2 * stage.d_max",
    ),
    edited(
        "patch-to-point",
        "displaced_samples",
        "SAMPLE-DISPLACEMENT",
        "Displacements lead from the patch to the point, not from the point to the patch.",
        sampling.displaced_samples,
        "offsets - fractions[source]",
        "fractions[source] - offsets",
    ),
    edited(
        "fraction-ignored",
        "displaced_samples",
        "SAMPLE-DISPLACEMENT",
        "Displacements start at the point's pixel, not at the point.",
        sampling.displaced_samples,
        " - fractions[source]",
        "",
    ),
    edited(
        "even-patch-centre",
        "displaced_samples",
        "HAAR-CENTRE",
        "An even patch reaches further right and down, not left and up.",
        sampling.displaced_samples,
        "offsets - w_patch // 2",
        "offsets - (w_patch - 1) // 2",
    ),
]
