"""What the attribute and emotion tasks' baselines have in common."""

import numpy as np

RIDGE_PENALTIES = np.logspace(-2, 2, 9)
"""The penalties that a ridge baseline chooses among, in multiples of the number of features."""
BASELINE_CLIPS = 3000
"""The most clips that a baseline trains on, since its time grows with the cube of their number."""
