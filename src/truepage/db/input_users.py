"""Keeps up the index from each input to the pages that use it, and deletes the inputs that no page uses any more."""

from collections.abc import Iterator

from truepage.model.page import Page

WRITE_ORDER = (
    "add_input_user",
    "delete_input_user",
    "count_answer_user",
    "delete_unused_answer",
    "delete_unused_input",
)


def writes(before: Page, after: Page) -> Iterator[tuple[str, dict[str, object]]]:
    was, now = _answers(before), _answers(after)
    for input_id, version in sorted(was ^ now):
        row: dict[str, object] = {"input_id": input_id, "version": version}
        yield "count_answer_user", row | {"change": 1 if (input_id, version) in now else -1}
        if (input_id, version) in was:
            yield "delete_unused_answer", row
    had, has = ({input_id for input_id, _ in answers} for answers in (was, now))
    for input_id in sorted(had ^ has):
        row = {"input_id": input_id, "url_id": after.id}
        yield "add_input_user" if input_id in has else "delete_input_user", row
        if input_id in had:
            yield "delete_unused_input", row


def totals(page: Page) -> set[str]:
    """Returns the names of the running totals in which the page counts."""
    recorded = [copy.inputs for copy in page.copies.values() if copy.inputs]
    names = {f"endpoint {use.endpoint}" for inputs in recorded for use in inputs.uses}
    if recorded and page.target:
        names.add(f"pages of {page.target.site}")
    return names | {"count unchecked"} if any(inputs.unchecked for inputs in recorded) else names


def _answers(page: Page) -> set[tuple[str, str]]:
    return {(use.id, use.version) for copy in page.copies.values() if copy.inputs for use in copy.inputs.uses}
