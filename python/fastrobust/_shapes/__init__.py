"""Lines, planes, circles and spheres in point clouds."""
