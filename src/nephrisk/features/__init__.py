"""The clinical rules, each as one function of a History and the days on which it is asked.

A rule that takes days reads nothing dated after each of them, unless it is of outcomes. Cohorts and the service call
the same functions, on thousands of people at a time or on one.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

from nephrisk.records.history import History, PersonDays

Settings = ParamSpec("Settings")
Found = TypeVar("Found")


def once_a_history(
    rule: Callable[Concatenate[History, Settings], Found],
) -> Callable[Concatenate[History, Settings], Found]:
    """For what several rules start from, such as the daily eGFR."""

    @wraps(rule)
    def remembered(history: History, /, *settings: Settings.args, **named: Settings.kwargs) -> Found:
        key: Hashable = (rule, settings, *named.items())
        if key not in history.derived:
            history.derived[key] = rule(history, *settings, **named)
        return cast(Found, history.derived[key])

    return remembered


def once_a_patient(
    rule: Callable[Concatenate[History, PersonDays, Settings], Found],
) -> Callable[Concatenate[History, PersonDays, Settings], Found]:
    """For what is asked again and again of one chart. Answers for many days are not kept, as they are large."""

    @wraps(rule)
    def remembered(history: History, at: PersonDays, /, *settings: Settings.args, **named: Settings.kwargs) -> Found:
        if len(history) > 1 or len(at.day) != 1:
            return rule(history, at, *settings, **named)
        key: Hashable = (rule, at.day.item(), settings, *named.items())
        if key not in history.derived:
            history.derived[key] = rule(history, at, *settings, **named)
        return cast(Found, history.derived[key])

    return remembered
