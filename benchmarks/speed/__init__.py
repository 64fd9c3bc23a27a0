"""Every feature's speed, beside its fastest peer where it has one. `make bench` runs it all.

Each timing has a process of its own. A child's peak memory starts at its parent's, so these modules import
heavy libraries only inside the functions that a child runs.
"""
