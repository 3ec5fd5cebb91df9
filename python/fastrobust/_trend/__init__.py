"""Sen's slope and the Mann-Kendall test, along an axis, by group and by window."""
