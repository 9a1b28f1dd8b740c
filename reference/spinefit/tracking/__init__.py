"""Follow vertebrae through a clip: classic ASM, ASM with a Kalman smoother, and OTRF."""
