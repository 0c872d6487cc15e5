"""Parses robots.txt by RFC 9309. The standard library's parser knows no wildcards, and takes the first match."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from urllib.parse import unquote


class RobotsTxt:
    def __init__(self, text: str) -> None:
        self.sitemaps: list[str] = []
        self._rules: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        agents: set[str] = set()
        in_rules = False
        for line in text.splitlines():
            name, _, value = (part.strip() for part in line.partition("#")[0].partition(":"))
            match name.lower():
                case "user-agent":
                    agent = value.lower().partition("/")[0]
                    agents, in_rules = {agent} if in_rules else agents | {agent}, False
                case "allow" | "disallow" as verb:
                    in_rules = True
                    for agent in agents:
                        self._rules[agent] += [(unquote(value), verb == "allow")] if value else []
                case "sitemap" if value:
                    self.sitemaps.append(value)

    def allows(self, agent: str, target: str) -> bool:
        """`target` is a path and its query. The longest rule wins, and of two as long, the one that allows."""
        rules = self._rules.get(agent.lower(), self._rules.get("*", []))
        matching = [(len(rule), allowed) for rule, allowed in rules if fnmatchcase(unquote(target), _glob(rule))]
        return max(matching, default=(0, True))[1]


def _glob(rule: str) -> str:
    literal = re.sub(r"[?\[]", r"[\g<0>]", rule)
    return literal[:-1] if literal.endswith("$") else f"{literal}*"
