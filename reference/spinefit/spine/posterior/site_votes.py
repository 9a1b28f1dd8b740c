"""Votes for the sites of several outlines, each in a reference frame of its own."""

from spinefit.arrays import Complexes, Image, to_complex, to_points
from spinefit.clm.voters import Voters
from spinefit.clm.voting import Votes, cast_votes_together
from spinefit.geometry.similarity import Similarity, fit_similarities


def vote_round_sites(voters: Voters, image: Image, sites: Complexes) -> list[Votes]:
    """Vote round (outlines, sites) places of the image, each outline under the pose that fits it best."""
    factors, shifts = fit_similarities(to_complex(voters.frame.mean), sites)
    poses = list(map(Similarity, factors.tolist(), shifts.tolist()))
    in_frames = to_points((sites - shifts[:, None]) / factors[:, None])
    return cast_votes_together(voters, image, poses, in_frames)
