"""The course's exercises, a module for each lesson, and what a teacher needs to write another."""

from dagkit.course.checklines import filecheck
from dagkit.course.feedback import Feedback, Wrong, require_rule, require_same_behaviour
from dagkit.course.judging import Exercise, exercise, question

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
