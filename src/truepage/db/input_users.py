"""Keeps up the index from each input to the pages that use it, and deletes the inputs that no page uses any more."""

from collections import Counter
from collections.abc import Sequence

from truepage.db.database import Connection
from truepage.model.page import Page


async def write(sql: Connection, changes: Sequence[tuple[Page, Page]]) -> None:
    """Takes each page before and after. An answer that many of them share is written once, and all in one order."""
    users, left = Counter[tuple[str, str]](), set[tuple[str, str]]()
    added, deleted = list[dict[str, str]](), list[dict[str, str]]()
    for before, after in changes:
        if (was := _answers(before)) == (now := _answers(after)):
            continue
        users.update(now - was)
        users.subtract(was - now)
        left |= was - now
        had, has = ({input_id for input_id, _ in answers} for answers in (was, now))
        added += [{"input_id": input_id, "url_id": after.id} for input_id in has - had]
        deleted += [{"input_id": input_id, "url_id": after.id} for input_id in had - has]
    counted = [{"input_id": one, "version": version, "change": n} for (one, version), n in sorted(users.items())]
    await sql.each("add_input_user", added)
    await sql.each("delete_input_user", deleted)
    await sql.each("count_answer_user", counted)
    await sql.each("delete_unused_answer", [{"input_id": one, "version": version} for one, version in sorted(left)])
    await sql.each("delete_unused_input", [{"input_id": one} for one in sorted({row["input_id"] for row in deleted})])


def totals(page: Page) -> set[str]:
    """Returns the names of the running totals in which the page counts."""
    recorded = [copy.inputs for copy in page.copies.values() if copy.inputs]
    names = {f"endpoint {use.endpoint}" for inputs in recorded for use in inputs.uses}
    if recorded and page.target:
        names.add(f"pages of {page.target.site}")
    return names | {"count unchecked"} if any(inputs.unchecked for inputs in recorded) else names


def _answers(page: Page) -> set[tuple[str, str]]:
    return {(use.id, use.version) for copy in page.copies.values() if copy.inputs for use in copy.inputs.uses}
