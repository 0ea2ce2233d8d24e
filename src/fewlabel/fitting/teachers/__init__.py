"""Teachers: knowledge from outside the labels, which every member of a blend gets to use.

A `Teacher` answers about rows. `TeacherAnswers` turns that into a function of the features, which
`ClassNames` are by nature. `TaughtProblem` lets each split's labels decide how far to trust it.
"""
