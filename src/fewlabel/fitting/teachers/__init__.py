"""Teachers: knowledge from outside the labels, which every member of a blend gets to use.

A teacher scores rows for each class. `FeatureSpace.problem` hands it to each split, whose own
labels decide how far to trust it. The classes' names are the one teacher so far.
"""
