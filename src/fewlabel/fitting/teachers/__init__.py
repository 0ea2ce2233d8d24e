"""Teachers: knowledge from outside the labels, which every member of a blend gets to use.

A `Teacher` answers about rows. `Answers` turns that into a function of the features, which is what
`ClassNames` are by nature. `TaughtProblem` lets each split's own labels decide how far to trust it.
"""
