"""Reads a plan in Markdown: a checklist, or a section for each task.

That covers the `tasks.md` of spec-kit, Kiro and OpenSpec. `docs/reference/plans.md` has the rules.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import sentence
from dsh_switchboard.services.plans import task_lines
from dsh_switchboard.services.plans.outline import Block, Heading, Item, Outline, outline_of
from dsh_switchboard.services.plans.plan import (
    TASK_LIMIT,
    Draft,
    DraftTask,
    refusal_at,
    too_many_tasks,
)

_CHECKS_HEADING = re.compile(r"\W*+(validation commands|验证命令)\W*+", re.IGNORECASE)
# A remark may follow a command, as in "`make test` - the unit tests".
_COMMAND_AND_REMARK = re.compile(r"(`[^`]++`)\s*+(?:[-–—(（#:：].*+)?")
_FIRST_INDENT = re.compile(r"(?>[^\S\n]*+\n)*+([ \t]*+)")

Span = tuple[int, int]
"""The offsets at which a piece of the plan starts and ends."""


@dataclass
class _Found:
    """The parts of the plan that make one task."""

    block: Block
    number: str | None
    spans: list[Span]
    """The pieces of its description."""
    boxes: list[Block] = field(default_factory=list)


def read(text: str, source: str, *, split: bool) -> Draft:
    outline = outline_of(text, source)
    boxes: list[Block] = [each for each in (*outline.headings, *outline.items) if each.label.box]
    found, rule = _find_tasks(text, outline, boxes, split=split)
    if not found:
        message = _("there are no tasks. Start each with `- [ ]`, or give it a numbered heading.")
        raise refusal_at("bad-plan", source, 1, message)
    if len(found) > TASK_LIMIT:
        raise too_many_tasks(source, found[TASK_LIMIT].block.line)
    left_out = [
        _counted(
            len(boxes) - sum(len(each.boxes) for each in found), _("checkbox"), _("checkboxes")
        ),
        _counted(_idle_headings(outline, found), _("numbered heading"), _("numbered headings")),
    ]
    if any(left_out):
        rule += _(", with {others} taken as prose", others=_(" and ").join(filter(None, left_out)))
    return Draft(
        title=_title(outline, found),
        prose=_prose(text, found),
        tasks=[_drafted(text, outline, each, source) for each in found],
        checks=_validation_commands(outline, source),
        rule=sentence(rule),
    )


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}" if count else ""


def _idle_headings(outline: Outline, found: list[_Found]) -> int:
    """Count the numbered headings that have no task under them, and are no part of one.

    The person may have meant these as tasks, so they are told.
    """
    tasks = {each.block.line for each in found}
    used = tasks | {above.line for each in found for above in _numbered_above(each.block)}
    return sum(
        each.line not in used and tasks.isdisjoint(above.line for above in _numbered_above(each))
        for each in outline.headings
        if each.label.number
    )


def _find_tasks(
    text: str, outline: Outline, boxes: list[Block], *, split: bool
) -> tuple[list[_Found], str]:
    """Apply the first rule that finds a task. Return the tasks, and the rule in words."""
    if not split and (found := _sections_with_boxes(outline, boxes)):
        return found, _("Each numbered heading with checkboxes under it is a task")
    if found := _top_level_boxes(text, outline):
        return found, _("Each top-level checkbox is a task")
    if found := _innermost_sections(outline):
        return found, _("Each numbered heading is a task")
    return _first_numbered_list(outline), _("Each item of the first numbered list is a task")


def _numbered_above(block: Block) -> Iterator[Heading]:
    """Yield the numbered headings that a block is under, the nearest first."""
    heading = block.heading
    while heading:
        if heading.label.number:
            yield heading
        heading = heading.heading


def _whole(block: Block, number: str | None) -> _Found:
    return _Found(block, number, [(block.body, block.end)])


def _sections_with_boxes(outline: Outline, boxes: list[Block]) -> list[_Found]:
    """Make a task of each numbered heading that is the nearest one above some checkbox."""
    sections: dict[int, _Found] = {}
    for box in boxes:
        is_own_box = isinstance(box, Heading) and box.label.number
        if heading := box if is_own_box else next(_numbered_above(box), None):
            found = sections.setdefault(heading.line, _whole(heading, heading.label.number))
            found.boxes.append(box)
    outer = {above.line for each in sections.values() for above in _numbered_above(each.block)}
    # A heading with tasks under it is one itself only for the checkboxes before its subheadings.
    for heading, following in zip(outline.headings, outline.headings[1:], strict=False):
        if heading.line in outer and heading.line in sections:
            found = sections[heading.line]
            found.spans = [(heading.body, following.start)]
            found.boxes = [
                box for box in found.boxes if heading.body <= box.start < following.start
            ]
    return [sections[line] for line in sorted(sections) if sections[line].boxes]


def _innermost_sections(outline: Outline) -> list[_Found]:
    numbered = [each for each in outline.headings if each.label.number]
    outer = {above.line for each in numbered for above in _numbered_above(each)}
    return [_whole(each, each.label.number) for each in numbered if each.line not in outer]


def _top_level_boxes(text: str, outline: Outline) -> list[_Found]:
    """Make a task of each checkbox that is part of no other, by nesting or by its number."""
    tasks: list[_Found] = []
    by_number: dict[str, _Found] = {}
    owners: dict[int, _Found] = {}  # This has the task that an item is part of, by the item's line.
    for item in outline.items:
        owner = owners.get(item.parent.line) if item.parent else None
        is_blank = not item.label.title and not text[item.body : item.end].strip()
        if owner is None and item.label.box and not is_blank:
            if owner := _continued_by(item, by_number):
                owner.spans.append((item.start, item.end))
            else:
                owner = _whole(item, item.label.number or item.ordinal)
                tasks.append(owner)
                if owner.number:
                    by_number[owner.number] = owner
        if owner:
            owners[item.line] = owner
            if item.label.box:
                owner.boxes.append(item)
    return tasks


def _continued_by(item: Item, by_number: dict[str, _Found]) -> _Found | None:
    """Return the earlier task that an item repeats, or within which it is numbered."""
    number = item.label.number or ""
    same = by_number.get(number)
    if same and same.block.heading is item.heading and same.block.label.title == item.label.title:
        return same
    while number := number.rpartition(".")[0]:
        if number in by_number:
            return by_number[number]
    return None


def _first_numbered_list(outline: Outline) -> list[_Found]:
    """Make a task of each item of the first numbered list.

    Text that is not indented ends a list in CommonMark. A list that counts on is the same one here.
    """
    tasks: list[_Found] = []
    expected = None
    for item in outline.items:
        if item.parent is None and item.ordinal:
            if tasks and item.opens_list and int(item.ordinal) != expected:
                break
            tasks.append(_whole(item, item.ordinal))
            expected = int(item.ordinal) + 1
    return tasks


def _is_done(boxes: list[Block]) -> bool:
    """Return whether there are boxes, and none that is required is still open.

    Kiro sometimes writes a numbered item twice and ticks one of the two, which counts for both.
    """
    ticked = {(box.label.number, box.label.title) for box in boxes if box.label.box == "ticked"}
    labels = (box.label for box in boxes if box.label.box == "open")
    return bool(boxes) and all(
        each.number and (each.number, each.title) in ticked for each in labels
    )


def _unindented(text: str) -> str:
    """Drop the blank lines around a text, and its first line's indentation if all lines have it."""
    first = _FIRST_INDENT.match(text)
    assert first is not None
    indent, text = first[1], text[first.start(1) :].rstrip()
    if len(indent) > 40 or re.search(rf"\n(?!{indent})[ \t]*+\S", text):
        return text
    return text.removeprefix(indent).replace(f"\n{indent}", "\n")


def _drafted(text: str, outline: Outline, found: _Found, source: str) -> DraftTask:
    block = found.block
    description = _unindented("".join(text[start:end] for start, end in found.spans))
    phase = next(_numbered_above(block), None)
    task = DraftTask(
        number=found.number,
        title=block.label.title or description.partition("\n")[0].strip() or block.text,
        description=description,
        done=_is_done(found.boxes),
        line=block.line,
        section=block.heading.line if block.heading else 0,
        phase=phase.label.number if phase else None,
        steps=[box.label.number for box in found.boxes if box is not block and box.label.number],
        side_by_side=block.label.side_by_side,
    )
    lines = []
    for span in found.spans:
        first, end = (bisect_left(outline.text_lines, at, key=lambda x: x.start) for at in span)
        lines += outline.text_lines[first:end]
    task_lines.apply(task, lines, source)
    return task


def _title(outline: Outline, found: list[_Found]) -> str | None:
    """Return the first heading of the top level, if it comes before the tasks."""
    first = next((each for each in outline.headings if each.level == 1), None)
    return first.text or None if first and first.start < found[0].block.start else None


def _prose(text: str, found: list[_Found]) -> str:
    """Return all of the plan that is in no task."""
    first_lines = [(each.block.start, each.block.body) for each in found]
    taken = sorted([*first_lines, *(span for each in found for span in each.spans)])
    pieces, position = [], 0
    for start, end in [*taken, (len(text), len(text))]:
        pieces.append(text[position:start].strip("\n"))
        position = max(position, end)
    return "\n\n".join(piece for piece in pieces if piece.strip())


def _validation_commands(outline: Outline, source: str) -> list[str]:
    sections = {
        each.line for each in outline.headings if _CHECKS_HEADING.fullmatch(each.label.title)
    }
    commands: list[str] = []
    for item in outline.items:
        if item.heading and item.heading.line in sections:
            with_remark = _COMMAND_AND_REMARK.fullmatch(item.text)
            if command := task_lines.code_span(with_remark[1] if with_remark else item.text):
                task_lines.add_check(commands, command, source, item.line)
    return commands
