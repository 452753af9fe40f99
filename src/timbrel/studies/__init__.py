"""Experiments outside the pipeline: the two papers' studies, cross-validation and other corpora."""
