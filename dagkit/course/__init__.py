"""The course's exercises, a module for each lesson, and what a teacher needs to write another."""

from dagkit.course.checklines import filecheck
from dagkit.course.judging import Exercise, Feedback, Wrong, exercise, question
from dagkit.course.trials import require_rule, require_same_behaviour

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
