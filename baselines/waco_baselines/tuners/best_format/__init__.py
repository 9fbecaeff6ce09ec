"""The paper's BestFormat baseline: a classifier chooses one of five formats, and nothing is measured.

An operation's five formats are those of the often measured schedules that won most often on the train split,
each with the schedule that was best for it on average. The paper's classifier is a CNN. This one is a forest
of 48 trees over the pattern's statistics and the setting, tuned by cross-validation over families. The first
format in its ranking that the matrix admits is taken. Only training needs scikit-learn.
"""
