"""ASM, the Kalman baseline, OTRF, and what is measured on a track."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Image, to_complex
from spinefit.conformance.operation import DOUBLE, EXACT, SINGLE, Area, Plain
from spinefit.layout import Layout, Vertebra
from spinefit.measures import kinematics, motion_ranges
from spinefit.random import Keys
from spinefit.scores import tracks
from spinefit.shape.model import ShapeModel
from spinefit.tracking import annotations, asm, clip, kalman, models, otrf, outlines, profiles, windows
from spinefit.tracking.motion import follower, joints, losing, magnification, matching
from spinefit.tracking.motion.smoothing import smooth_poses, smooth_robustly, smooth_series

AREA = Area("tracking", "otrf")
SAMPLED = 1e-3  # images are sampled in single precision
SOLVED = 1e-6  # the result of an ill-conditioned or repeated solution
# Two vertebrae, each given as its upper and lower endplate from front to back.
CORNERS = Layout(
    tuple(Vertebra(str(k), (k, k + 1, k + 3, k + 2), (k, k + 1), (k + 2, k + 3)) for k in (0, 4))
)


@dataclass(frozen=True)
class Outlined:
    image: Image
    points: Floats


def _examples(outlined: list[Outlined]) -> list[models.OutlinedWindow]:
    return [models.OutlinedWindow(windows.Window(each.image), to_complex(each.points)) for each in outlined]


@AREA.operation("ours")
def outline_normals(points: Complexes) -> Plain:
    return {"normals": outlines.outward_normals(points), "radius": outlines.radius_of(points)}


@AREA.operation("ours")
def drawn_shape(outlines: Complexes, poses: Floats) -> Plain:
    return {"shape": annotations.AnnotatedVertebra(0, dict(enumerate(outlines)), ()).mean_shape(poses)}


@AREA.operation("Section 3.1", SAMPLED)
def derivative_profiles(image: Image, points: Floats, step: float, reach: int, shift: float) -> Plain:
    frames, outlines = [windows.Window(image).shrunk(step)], to_complex(points)[None]
    return {"profiles": profiles.sample_derivatives(frames, outlines, step, reach, shift)[0]}


AREA.add("profile_model(own, n_own, others)", profiles.build_profile_model, "Eq. 3 and 4")


@AREA.operation("Eq. 5")
def profile_costs(mean: Floats, covariance: Floats, search: Floats) -> Plain:
    costs = profiles.mahalanobis_costs(profiles.ProfileModel(mean, covariance), search[None])[0]
    return {"costs": costs, "best": profiles.best_displacements(costs)}


@AREA.operation("Eq. 1")
def vertebra_model(shape: Floats, outlines: Floats) -> Plain:
    model = models.build_vertebra_model(to_complex(shape), to_complex(outlines))
    return {"variances": model.variances, "covariance": model.modes * model.variances @ model.modes.T}


@AREA.operation("Eq. 1, 2 and 6")
def limit_outline(mean: Floats, modes: Floats, variances: Floats, points: Floats) -> Plain:
    return {"points": models.limit_outlines(ShapeModel(mean, modes, variances), to_complex(points))}


@AREA.operation("Section 3.1", SOLVED)
def asm_fit(image: Image, start: Complexes, shape: Complexes, drawn: list[Outlined]) -> Plain:
    return {"points": asm.fit_asm([windows.Window(image)], start[None], shape, _examples(drawn), ())[0]}


AREA.add(
    "kalman_smooth(measured, seen, agility, lag) -> positions", kalman.fixed_lag_smooth, "Section 3.4", SINGLE
)
AREA.add("kalman_agility(measured, seen) -> agility", kalman.likeliest_process_noise, "ours", DOUBLE)
AREA.add("kalman_outlines(outlines, shape, seen) -> outlines", kalman.smooth_outlines, "ours", SINGLE)


@AREA.operation("Eq. 7", EXACT)
def frame_ranges(count: int) -> Plain:
    return {"ranges": [[span[0], span[-1]] for span in otrf.frame_ranges(count)]}


AREA.add("otrf_votes(costs, key) -> votes", otrf.count_votes, "Eq. 7 and 8", EXACT)
AREA.add("most_voted(votes) -> displacements", otrf.most_voted, "Eq. 9", EXACT)


@AREA.operation("Section 3.2", SOLVED)
def otrf_shape(frames: list[Image], poses: Floats, shape: Floats, others: list[Outlined], key: Keys) -> Plain:
    views, outline = [windows.Window(frame) for frame in frames], to_complex(shape)
    drawn = [models.OutlinedWindow(views[0], outline)]
    voted, tallies = otrf.vote_on_shape(views, poses, outline, drawn, _examples(others), key)
    return {"shape": voted, "iterations": len(tallies)}


AREA.add("joint_coordinates(poses, pivots) -> joints", joints.to_joints, "ours")
AREA.add("joint_pivots(poses, weights) -> pivots", joints.find_pivots, "ours", DOUBLE)
AREA.add(
    "smooth_series(measured, information, stiffness) -> smoothed, variances", smooth_series, "ours", DOUBLE
)


@AREA.operation("ours", DOUBLE)
def smooth_unevenly(measured: Floats, information: Floats, stiffness: Floats, times: Floats) -> Plain:
    return {"smoothed": smooth_series(measured, information, stiffness, times)[0]}


AREA.add("smooth_robustly(measured, information) -> smoothed", smooth_robustly, "ours", SOLVED)
AREA.add("smooth_poses(poses, information) -> poses", smooth_poses, "ours", SOLVED)


@AREA.operation("ours", EXACT)
def tracking_order(count: int, annotated: list[int]) -> Plain:
    return {"starts": [start for _, start in sorted(follower.tracking_order(count, annotated))]}


AREA.add("chain_shifts(correlations) -> shifts", matching.best_shifts, "ours", EXACT)


@AREA.operation("ours", EXACT)
def lost_frames(correlations: Floats) -> Plain:
    return {"lost": losing.find_lost(correlations[:, None])[:, 0]}


@AREA.operation("ours", EXACT)
def lost_edges(lost: Bools, correlations: Floats) -> Plain:
    return {"lost": losing.widen_lost(lost[:, None], correlations[:, None])[:, 0]}


AREA.add("clear_scale(parts, information) -> parts", magnification.clear_changes, "ours")


@AREA.operation("ours", EXACT)
def out_of_view(outlines: Floats, rows: int, columns: int) -> Plain:
    return {"out_of_view": windows.out_of_view(to_complex(outlines), (rows, columns))}


@AREA.operation("Section 3.2", SAMPLED)
def track_clip(
    frames: list[Image], layout: list[Vertebra], annotated: int, points: Floats, method: str
) -> Plain:
    return {"points": clip.track_clip(frames, {annotated: points}, Layout(tuple(layout)), method).points}


@AREA.operation("Eq. 10 and 11")
def interframe_rmse(outlines: Floats, flagged: Bools) -> Plain:
    layout = Layout.single_object(outlines.shape[1])
    return vars(tracks.steadiness(outlines, layout, flagged[:, None]))


@AREA.operation("ours")
def joint_motion(upper: Floats, lower: Floats) -> Plain:
    measures = kinematics.measure_joint(np.reshape([upper, lower], (8, 2)), *CORNERS.vertebrae)
    return {name: getattr(measures, name) for name in ("angle_deg", "translation", "disc_height", "depth")}


@AREA.operation("ours", SOLVED)
def noise_floor(series: Floats, flagged: Bools) -> Plain:
    return {"floor": motion_ranges.noise_floor(series, ~flagged)}


@AREA.operation("ours")
def joint_ranges(upper: Floats, lower: Floats, flagged: Bools, scales: Floats, errors: Floats) -> Plain:
    points = np.concatenate([upper, lower], axis=1).reshape(-1, 8, 2)
    motion = kinematics.measure_motion(points, CORNERS, flagged, scales, errors)
    (joint,), segment = motion_ranges.range_of_motion(motion, motion), motion_ranges.segment_range(motion)
    assert segment
    ranges = ("angle_deg", "translation", "anterior_disc_range", "posterior_disc_range")
    names = (*ranges, "angle_uncertainty_deg", "translation_uncertainty")
    return {name: getattr(joint, name) for name in names} | {"segment_deg": segment.angle_deg}


@AREA.operation("ours")
def centre_of_rotation(angles_deg: Floats, centres: Floats) -> Plain:
    centre = motion_ranges.centre_of_rotation(angles_deg, to_complex(centres))
    return {"forwards": centre.real, "upwards": centre.imag}


@AREA.operation("ours")
def laxity(joint_deg: Floats, segment_deg: Floats, flagged: Bools) -> Plain:
    return {"laxity": motion_ranges.laxity(joint_deg, segment_deg, ~flagged)}


@AREA.operation("ours")
def motion_sharing(angles_deg: Floats, flagged: Bools) -> Plain:
    inequality, variability = motion_ranges.motion_sharing(angles_deg, ~flagged)
    return {"inequality": inequality, "variability": variability}


@AREA.operation("ours")
def spine_motion(layout: Layout, points: Floats, flagged: Bools) -> Plain:
    motion = kinematics.measure_motion(points, layout, flagged)
    ranges, segment = motion_ranges.range_of_motion(motion, None), motion_ranges.segment_range(motion)
    names = ("angle_deg", "centre_forwards", "centre_upwards", "laxity")
    whole = segment and [segment.angle_deg, segment.sharing_inequality, segment.sharing_variability]
    return {name: [getattr(joint, name) for joint in ranges] for name in names} | {"segment": whole}
