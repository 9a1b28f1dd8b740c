"""The settings of one stage. Lengths are in pixels of the stage's reference frame."""

from dataclasses import dataclass
from typing import Literal

from spinefit.forest.trees import Splitter, TreeSettings

STEPS_PER_PIXEL = 4  # displacements are whole quarters of a pixel, so that their sums are exact

VotingStyle = Literal["unit", "weighted", "gaussian"]


@dataclass(frozen=True)
class Stage:
    """The defaults are the second stage of Bromiley et al., with our choices where they give no value."""

    w_frame: float = 110.0  # the width of the mean shape
    w_patch: int = 21
    d_max: int = 15  # training patches lie up to this far from their point, in x and in y
    d_search: int = 10  # and voting patches up to this far from its estimate
    step: int = 1  # between voting patches
    n_trees: int = 15
    n_feat: int = 200
    n_min: int = 1
    max_depth: int = 30  # the paper's D_max
    epsilon: float = 1.0  # added to the variances of Eq. 3, in pixels²
    n_samples: int = 3200  # patches for each point
    n_pool: int = 1500  # Haar features that the nodes draw from
    cells: tuple[int, ...] = (1, 2, 4, 7)  # the widths and heights of the features' cells
    contrast_radius: int = 40  # of the window that evens out contrast; 0 for none
    n_poses: int = 320  # perturbed poses to train on, rounded up to the same number for each example
    scale_jitter: float = 0.05  # ± this share
    angle_jitter: float = 0.05  # ± radians
    voting: VotingStyle = "unit"
    shape_constraint: bool = True
    r_t: float = 1.5  # r_t and k_r steer Algorithm 1
    k_r: float = 0.7
    # The next three steer the posterior estimator.
    windows: tuple[float, ...] = (6.0, 4.0, 3.0, 2.0)  # σ of the windows on the votes, in turn
    vote_doubt: float = 1.0  # the factor on the covariance of a site's votes
    residual: float = 0.5  # the deviation of a point from the shape model
    # The rest are ours, and the paper's way is their default.
    splitter: Splitter = "best"
    n_sites: int = 0  # places along an outline that are voted for; 0 for its own points
    fracture_rate: float = 0.0  # the share of training views that get a synthetic fracture
    fracture_weight: float = 0.0  # of a vertebra's votes when fractures are weighed
    detail_radius: int = 0  # of the blur that is taken from the reference image; 0 for none

    @property
    def trees(self) -> TreeSettings:
        return TreeSettings(
            self.n_feat, self.n_min, self.max_depth, self.epsilon * STEPS_PER_PIXEL**2, self.splitter
        )

    @property
    def margin(self) -> int:
        """How far from a point a patch can reach."""
        return max(self.d_max, self.d_search) + self.w_patch // 2 + 1

    @property
    def vote_radius(self) -> int:
        """How far from a point's estimate a unit vote can land."""
        return self.d_search + self.d_max + 1
