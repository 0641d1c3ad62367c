"""Runs ebbcache and its peers on loopback. Needs only the standard library."""
