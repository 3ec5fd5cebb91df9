"""The one way in for all data, and the way back out to the caller's kind of container."""
