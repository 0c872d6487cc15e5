"""Reads the little JavaScript with which a bundler makes a file's name from one variable, and runs none of it.

For example: 5 === e ? "shared.js" : "js/" + ({7: "about"}[e] || e) + "." + {7: "1f3a", 9: "c04d"}[e] + ".js"
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import groupby

Formula = Callable[[str], str | None]
"""Gives the value for one value of the variable. None stands for both undefined and false."""

LITERAL = r""""[^"\\\n]*"|'[^'\\\n]*'|`[^`\\$]*`|\d+(?:e\d)?\b"""
_SPACE = r"(?:\s|/\*.*?\*/|//.*\n)*+"


class Unreadable(Exception):
    """The code does more than this module knows."""


@dataclass
class _Constant:
    text: str

    def __call__(self, _: str) -> str:
        return self.text


@dataclass
class _Table:
    """Its keys are known, so that a long chain of cases need not be tried one by one."""

    values: dict[str, str]

    def __call__(self, value: str) -> str | None:
        return self.values.get(value)


def value_of(literal: str) -> str:
    """A minifier writes 2000 as 2e3."""
    return str(int(float(literal))) if re.fullmatch(r"\d{1,9}e\d", literal) else literal.strip("\"'`")


class Reader:
    def __init__(self, script: str, start: int, members: Mapping[str, str]) -> None:
        """`members` has the values of properties and of methods that take nothing, by their names."""
        self._script = script
        self._members = members
        self._variable: str | None = None
        self.end = start
        self.keys: set[str] = set()
        """The values that the code looks up in a table, or compares with."""

    def function_body(self) -> Formula:
        """Reads an expression, or a block whose statements each return one."""
        try:
            formula = self._block() if self._take(r"\{") else self._expression()
        except RecursionError:
            raise Unreadable from None
        self._need(r"(?=[,;)}]|$)")
        return formula

    def _block(self) -> Formula:
        cases = []
        while self._take(r"if\s*\("):
            condition = self._expression()
            self._need(r"\)\s*return\b")
            cases.append((condition, self._expression()))
            self._take(";")
        self._need(r"return\b")
        return _first_of(cases, self._expression())

    def _expression(self) -> Formula:
        cases, last = [], self._either()
        while self._take(r"\?"):
            cases.append((last, self._expression()))
            self._need(":")
            last = self._either()
        return _first_of(cases, last)

    def _either(self) -> Formula:
        options = [self._comparison()]
        while self._take(r"\|\|"):
            options.append(self._comparison())
        tables = [one.values for one in options if isinstance(one, _Table)]
        if len(tables) == len(options) > 1:
            return _Table({key: value for table in reversed(tables) for key, value in table.items() if value})
        return _first_of([(one, one) for one in options[:-1]], options[-1])

    def _comparison(self) -> Formula:
        left = self._sum()
        if not self._take("===?"):
            return left
        right = self._sum()
        self.keys.update(filter(None, (left(""), right(""))))
        for one, other in ((left, right), (right, left)):
            if one is str and isinstance(other, _Constant):
                return _Table({other.text: "true"})
        return lambda value: "true" if left(value) == right(value) else None

    def _sum(self) -> Formula:
        terms = [self._term()]
        while self._take(r"\+"):
            terms.append(self._term())
        return _joined(terms)

    def _term(self) -> Formula:
        if table := self._take(r"\{[^{}]*\}|\(\s*\{[^{}]*\}\s*\)"):
            entries = re.findall(rf"({LITERAL}|[\w$]+)\s*:\s*({LITERAL})", table[1])
            values = {value_of(key): value_of(value) for key, value in entries}
            self.keys.update(values)
            self._need(r"\[\s*[\w$]+\s*\]")
            return _Table(values)
        if self._take(r"\("):
            inner = self._expression()
            self._need(r"\)")
            return inner
        if literal := self._take(LITERAL):
            return _Constant(value_of(literal[1]))
        if self._take("`"):
            return self._template()
        if member := self._take(r"[\w$]+\.(\w+)(?:\(\))?(?:\.slice\(0,\s*(\d+)\))?"):
            if member[2] not in self._members:
                raise Unreadable
            return _Constant(self._members[member[2]][: int(member[3]) if member[3] else None])
        name = self._need(r"[\w$]+")[1]
        if self._variable not in (None, name):
            raise Unreadable
        self._variable = name
        return str

    def _template(self) -> Formula:
        parts: list[Formula] = []
        while text := _pattern(r"([^`\\$]*)(`|\$\{)").match(self._script, self.end):
            parts.append(_Constant(text[1]))
            self.end = text.end()
            if text[2] == "`":
                return _joined(parts)
            parts.append(self._expression())
            self._need(r"\}")
        raise Unreadable

    def _take(self, token: str) -> re.Match[str] | None:
        if found := _pattern(f"{_SPACE}({token})").match(self._script, self.end):
            self.end = found.end()
        return found

    def _need(self, token: str) -> re.Match[str]:
        if not (found := self._take(token)):
            raise Unreadable
        return found


_pattern = cache(re.compile)


def _joined(terms: list[Formula]) -> Formula:
    def joined(value: str) -> str | None:
        parts = [term(value) for term in terms]
        return None if None in parts else "".join(filter(None, parts))

    return terms[0] if len(terms) == 1 else joined


def _first_of(cases: list[tuple[Formula, Formula]], otherwise: Formula) -> Formula:
    if not cases:
        return otherwise
    choosers: list[Callable[[str], Formula | None]] = []
    for are_tables, run in groupby(cases, lambda case: isinstance(case[0], _Table)):
        choosers.append((_by_key if are_tables else _in_turn)(list(run)))
    return lambda value: next(filter(None, (choose(value) for choose in choosers)), otherwise)(value)


def _by_key(cases: list[tuple[Formula, Formula]]) -> Callable[[str], Formula | None]:
    tables = [(condition.values, then) for condition, then in reversed(cases) if isinstance(condition, _Table)]
    return {key: then for table, then in tables for key, value in table.items() if value}.get


def _in_turn(cases: list[tuple[Formula, Formula]]) -> Callable[[str], Formula | None]:
    return lambda value: next((then for condition, then in cases if condition(value)), None)
