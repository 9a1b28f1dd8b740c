"""The constrained local model: what one stage sees, learns, votes and concludes."""
