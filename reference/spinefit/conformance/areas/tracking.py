"""ASM, the Kalman baseline, OTRF, and what is measured on a track."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Floats, Image, Ints, to_complex
from spinefit.conformance.operation import EXACT, SINGLE, Area, Plain
from spinefit.layout import Layout, Vertebra
from spinefit.measures import kinematics, motion_ranges
from spinefit.random import Keys
from spinefit.scores import tracks
from spinefit.shape.model import ShapeModel
from spinefit.tracking import annotations, asm, clip, kalman, models, otrf, outlines, profiles, windows
from spinefit.tracking.motion import follower, joints, losing, magnification, matching, smoothing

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


@AREA.operation("ours", float32=SINGLE)
def outline_normals(points: Floats) -> Plain:
    outline = to_complex(points)
    return {"normals": outlines.outward_normals(outline), "radius": outlines.radius_of(outline)}


@AREA.operation("ours", float32=SINGLE)
def drawn_shape(outlines: Floats, poses: Floats) -> Plain:
    drawn = annotations.AnnotatedVertebra(0, dict(enumerate(to_complex(outlines))), ())
    return {"shape": drawn.mean_shape(poses)}


@AREA.operation("Section 3.1", SAMPLED)
def derivative_profiles(image: Image, points: Floats, step: float, reach: int, shift: float) -> Plain:
    frames, outlines = [windows.Window(image).shrunk(step)], to_complex(points)[None]
    return {"profiles": profiles.sample_derivatives(frames, outlines, step, reach, shift)[0]}


@AREA.operation("Eq. 3 and 4", float32=SINGLE)
def profile_model(own: Floats, n_own: int, others: list[Floats]) -> Plain:
    return vars(profiles.build_profile_model(own, n_own, others))


@AREA.operation("Eq. 5", float32=SINGLE)
def profile_costs(mean: Floats, covariance: Floats, search: Floats) -> Plain:
    costs = profiles.mahalanobis_costs(profiles.ProfileModel(mean, covariance), search[None])[0]
    return {"costs": costs, "best": profiles.best_displacements(costs)}


@AREA.operation("Eq. 1", float32=SINGLE)
def vertebra_model(shape: Floats, outlines: Floats) -> Plain:
    model = models.build_vertebra_model(to_complex(shape), to_complex(outlines))
    return {"variances": model.variances, "covariance": model.modes * model.variances @ model.modes.T}


@AREA.operation("Eq. 1, 2 and 6", float32=SINGLE)
def limit_outline(mean: Floats, modes: Floats, variances: Floats, points: Floats) -> Plain:
    return {"points": models.limit_outlines(ShapeModel(mean, modes, variances), to_complex(points))}


@AREA.operation("Section 3.1", SOLVED)
def asm_fit(image: Image, start: Floats, shape: Floats, drawn: list[Outlined]) -> Plain:
    fitted = asm.fit_asm(
        [windows.Window(image)], to_complex(start)[None], to_complex(shape), _examples(drawn), ()
    )
    return {"points": fitted[0]}


@AREA.operation("Section 3.4", SINGLE)
def kalman_smooth(measured: Floats, seen: Bools, agility: float, lag: int) -> Plain:
    return {"positions": kalman.fixed_lag_smooth(measured, seen, agility, lag)}


@AREA.operation("ours")
def kalman_agility(measured: Floats, seen: Bools) -> Plain:
    return {"agility": kalman.likeliest_process_noise(measured, seen)}


@AREA.operation("ours", SINGLE)
def kalman_outlines(outlines: Floats, shape: Floats, seen: Bools) -> Plain:
    return {"outlines": kalman.smooth_outlines(to_complex(outlines), to_complex(shape), seen)}


@AREA.operation("Eq. 7", EXACT)
def frame_ranges(count: int) -> Plain:
    return {"ranges": [[span[0], span[-1]] for span in otrf.frame_ranges(count)]}


@AREA.operation("Eq. 7 and 8", EXACT)
def otrf_votes(costs: Floats, key: Keys) -> Plain:
    return {"votes": otrf.count_votes(costs, key)}


@AREA.operation("Eq. 9", EXACT)
def most_voted(votes: Ints) -> Plain:
    return {"displacements": otrf.most_voted(votes)}


@AREA.operation("Section 3.2", SOLVED)
def otrf_shape(frames: list[Image], poses: Floats, shape: Floats, others: list[Outlined], key: Keys) -> Plain:
    views, outline = [windows.Window(frame) for frame in frames], to_complex(shape)
    drawn = [models.OutlinedWindow(views[0], outline)]
    voted, tallies = otrf.vote_on_shape(views, poses, outline, drawn, _examples(others), key)
    return {"shape": voted, "iterations": len(tallies)}


@AREA.operation("ours", float32=SINGLE)
def joint_coordinates(poses: Floats, pivots: Floats) -> Plain:
    return {"joints": joints.to_joints(poses, to_complex(pivots))}


@AREA.operation("ours")
def joint_pivots(poses: Floats, weights: Floats) -> Plain:
    return {"pivots": joints.find_pivots(poses, weights)}


@AREA.operation("ours")
def smooth_series(measured: Floats, information: Floats, stiffness: Floats) -> Plain:
    smoothed, variances = smoothing.smooth_series(measured, information, stiffness)
    return {"smoothed": smoothed, "variances": variances}


@AREA.operation("ours")
def smooth_unevenly(measured: Floats, information: Floats, stiffness: Floats, times: Floats) -> Plain:
    return {"smoothed": smoothing.smooth_series(measured, information, stiffness, times)[0]}


@AREA.operation("ours", SOLVED)
def smooth_robustly(measured: Floats, information: Floats) -> Plain:
    return {"smoothed": smoothing.smooth_robustly(measured, information)}


@AREA.operation("ours", SOLVED)
def smooth_poses(poses: Floats, information: Floats) -> Plain:
    return {"poses": smoothing.smooth_poses(poses, information)}


@AREA.operation("ours", EXACT)
def tracking_order(count: int, annotated: list[int]) -> Plain:
    return {"starts": [start for _, start in sorted(follower.tracking_order(count, annotated))]}


@AREA.operation("ours", EXACT)
def chain_shifts(correlations: Floats) -> Plain:
    return {"shifts": matching.best_shifts(correlations)}


@AREA.operation("ours", EXACT)
def lost_frames(correlations: Floats) -> Plain:
    return {"lost": losing.find_lost(correlations[:, None])[:, 0]}


@AREA.operation("ours", EXACT)
def lost_edges(lost: Bools, correlations: Floats) -> Plain:
    return {"lost": losing.widen_lost(lost[:, None], correlations[:, None])[:, 0]}


@AREA.operation("ours", float32=SINGLE)
def clear_scale(parts: Floats, information: Floats) -> Plain:
    return {"parts": magnification.clear_changes(parts, information)}


@AREA.operation("ours", EXACT)
def out_of_view(outlines: Floats, rows: int, columns: int) -> Plain:
    return {"out_of_view": windows.out_of_view(to_complex(outlines), (rows, columns))}


@AREA.operation("Section 3.2", SAMPLED)
def track_clip(
    frames: list[Image], layout: list[Vertebra], annotated: int, points: Floats, method: str
) -> Plain:
    return {"points": clip.track_clip(frames, {annotated: points}, Layout(tuple(layout)), method).points}


@AREA.operation("Eq. 10 and 11", float32=SINGLE)
def interframe_rmse(outlines: Floats, flagged: Bools) -> Plain:
    layout = Layout.single_object(outlines.shape[1])
    return vars(tracks.steadiness(outlines, layout, flagged[:, None]))


@AREA.operation("ours", float32=SINGLE)
def joint_motion(upper: Floats, lower: Floats) -> Plain:
    measures = kinematics.measure_joint(np.reshape([upper, lower], (8, 2)), *CORNERS.vertebrae)
    return {name: getattr(measures, name) for name in ("angle_deg", "translation", "disc_height", "depth")}


@AREA.operation("ours", SOLVED)
def noise_floor(series: Floats, flagged: Bools) -> Plain:
    return {"floor": motion_ranges.noise_floor(series, ~flagged)}


@AREA.operation("ours", float32=SINGLE)
def joint_ranges(upper: Floats, lower: Floats, flagged: Bools, scales: Floats, errors: Floats) -> Plain:
    points = np.concatenate([upper, lower], axis=1).reshape(-1, 8, 2)
    motion = kinematics.measure_motion(points, CORNERS, flagged, scales, errors)
    (joint,), segment = motion_ranges.range_of_motion(motion, motion), motion_ranges.segment_range(motion)
    assert segment
    ranges = ("angle_deg", "translation", "anterior_disc_range", "posterior_disc_range")
    names = (*ranges, "angle_uncertainty_deg", "translation_uncertainty")
    return {name: getattr(joint, name) for name in names} | {"segment_deg": segment.angle_deg}


@AREA.operation("ours", float32=SINGLE)
def centre_of_rotation(angles_deg: Floats, centres: Floats) -> Plain:
    centre = motion_ranges.centre_of_rotation(angles_deg, to_complex(centres))
    return {"forwards": centre.real, "upwards": centre.imag}


@AREA.operation("ours", float32=SINGLE)
def laxity(joint_deg: Floats, segment_deg: Floats, flagged: Bools) -> Plain:
    return {"laxity": motion_ranges.laxity(joint_deg, segment_deg, ~flagged)}


@AREA.operation("ours", float32=SINGLE)
def motion_sharing(angles_deg: Floats, flagged: Bools) -> Plain:
    inequality, variability = motion_ranges.motion_sharing(angles_deg, ~flagged)
    return {"inequality": inequality, "variability": variability}


@AREA.operation("ours", float32=SINGLE)
def spine_motion(layout: Layout, points: Floats, flagged: Bools) -> Plain:
    motion = kinematics.measure_motion(points, layout, flagged)
    ranges, segment = motion_ranges.range_of_motion(motion, None), motion_ranges.segment_range(motion)
    names = ("angle_deg", "centre_forwards", "centre_upwards", "laxity")
    whole = segment and [segment.angle_deg, segment.sharing_inequality, segment.sharing_variability]
    return {name: [getattr(joint, name) for joint in ranges] for name in names} | {"segment": whole}
