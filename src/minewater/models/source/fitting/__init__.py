"""Fits and scores source models with scikit-learn. The daemon imports none of this."""
