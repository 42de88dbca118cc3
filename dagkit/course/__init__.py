"""The course's exercises, a module for each lesson, and what a teacher needs to write another."""

from dagkit.course.machinery.checklines import filecheck
from dagkit.course.machinery.judging import Exercise, Feedback, Wrong, exercise, question
from dagkit.course.machinery.trials import require_rule, require_same_behaviour

__all__ = [
    "Exercise",
    "Feedback",
    "Wrong",
    "exercise",
    "filecheck",
    "question",
    "require_rule",
    "require_same_behaviour",
]
