"""The regression estimators, and the slopes of single series."""
