"""Emotion categories from one vector of statistics for each clip."""
