"""Plots of fits with their data."""
