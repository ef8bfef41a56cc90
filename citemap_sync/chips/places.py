"""Where in a response its results are: a list, or a single document among lists that only describe it."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from citemap_sync.chips.fields import RELATED, WRAPPERS, Field, Path, best_field, text_fields, vocabulary, words
from citemap_sync.chips.response import STRUCTURED, Reading
from citemap_sync.mapping.pointer import join

_MAX_PLACES = 150
_MAX_DEPTH = 8
_RESULT_WORDS = vocabulary("results items documents docs hits matches records entries data value nodes edges rows")
_SIDE_WORDS = RELATED | vocabulary("links sections errors warnings filters pagination paging meta metadata similar ads")
_ENVELOPE_WORDS = vocabulary("total query cursor offset limit pagination paging took next more")
_MANY_VERBS = vocabulary("search list find query lookup recommend")
_ONE_VERBS = vocabulary("get read fetch retrieve show view describe open")
_PROTOCOL_KEYS = ("_meta", "isError", "resultType")


class Place(NamedTuple):
    pointer: str
    items: list[Any]
    fields: list[Field]
    subject: frozenset[str]  # words for what an item is, from the tool's name and the list's
    score: float


def places(reading: Reading, tool: str) -> list[Place]:
    """Candidates for `items`, best first. A link helps a place little: a decoy's links must not make it win."""
    tool_words = frozenset(words(tool))
    root = reading.roots[0]
    if reading.is_result_object:
        root = _without_protocol(root)
    found = list(_walk(root, tool_words, skip_root=reading.is_result_object))
    if len(reading.roots) > 1 and all(isinstance(block, dict) for block in reading.roots):
        blocks = _place((), reading.roots, tool_words, owner=0)
        found = [blocks, *(place for place in found if place.pointer)]
    return sorted(found, key=lambda place: -place.score)


def _without_protocol(result: dict[str, Any]) -> dict[str, Any]:
    if result.get(STRUCTURED) is not None:
        return {STRUCTURED: result[STRUCTURED]}
    blocks = result.get("content")
    has_links = isinstance(blocks, list) and any(isinstance(b, dict) and b.get("type") != "text" for b in blocks)
    return {
        key: value for key, value in result.items() if key not in _PROTOCOL_KEYS and (key != "content" or has_links)
    }


def _walk(root: Any, tool_words: frozenset[str], skip_root: bool) -> Iterator[Place]:
    # `owner` is how much the objects above a value look like a document, of which the value is then only a part.
    pending: deque[tuple[Path, Any, float]] = deque([((), root, 0)] if isinstance(root, dict | list) else [])
    for _ in range(_MAX_PLACES):
        if not pending:
            return
        path, value, owner = pending.popleft()
        is_element = bool(path) and isinstance(path[-1], int)
        if not is_element and (path or not skip_root):
            yield _place(path, value, tool_words, owner)
        if len(path) < _MAX_DEPTH:
            if isinstance(value, dict):
                children: list[tuple[Any, Any]] = list(value.items())
                owner = max(owner, _document_likeness([f for f in text_fields([value]) if len(f.path) == 1], value))
            else:
                # A pointer can enter only one element, which loses the others.
                children, owner = list(enumerate(value[:1])), owner + 3 * (len(value) > 1)
            pending += [((*path, key), child, owner) for key, child in children if isinstance(child, dict | list)]


def _document_likeness(fields: list[Field], sample: Any, subject: frozenset[str] = frozenset()) -> float:
    weights = {"title": 3, "uri": 2.5, "snippet": 1}
    likeness = sum(
        weight * min(1, best[1] / 7) for r, weight in weights.items() if (best := best_field(r, fields, subject))
    )
    if isinstance(sample, dict):
        names = [words(key) for key in list(sample)[:200]]
        likeness += any(name[-1:] in (("id",), ("key",), ("number",)) for name in names)
        if any(isinstance(child, list) for child in sample.values()):
            likeness -= 3 * any(name and _ENVELOPE_WORDS.intersection(name) and len(name) <= 3 for name in names)
    return max(0, likeness)


def _place(path: Path, value: Any, tool_words: frozenset[str], owner: float) -> Place:
    is_list = isinstance(value, list)
    names = [words(part) for part in path if isinstance(part, str) and part != STRUCTURED]
    name = frozenset(names[-1] if names else ())
    nouns = tool_words - _MANY_VERBS - _ONE_VERBS
    subject = (nouns - RELATED) | (nouns & name) | (name - _SIDE_WORDS)
    items = value if is_list else [value]
    fields = text_fields(items)
    # An object that merely holds a list or another object must not take the credit for what is in it.
    own = [f for f in fields if (not _enters_results(f) if is_list else _is_own(f))]
    score = _document_likeness(own, None if is_list else value, subject) - 0.2 * len(path)
    is_asked_for = bool(name & nouns)
    if is_list:
        if not any(isinstance(item, dict) for item in items[:5]) and items:
            score -= 3
        score += 3 * (not names or bool(name & _RESULT_WORDS)) + 1.5 * is_asked_for + 1
        score += 2 * bool(tool_words & _MANY_VERBS) + 2 * (not items and bool(name & _RESULT_WORDS))
    else:
        score += 1.5 * bool(tool_words & _ONE_VERBS) + is_asked_for
    if any(_SIDE_WORDS.intersection(part) - nouns - (WRAPPERS if not is_list else frozenset()) for part in names):
        score -= 3
    return Place(join(path), items, fields, subject, score - owner * (0.3 if is_asked_for and is_list else 0.8))


def _enters_results(field: Field) -> bool:
    """Whether the field is in an inner list of results, as in a reply to a batch of queries."""
    steps = pairwise(field.path)
    return any(isinstance(index, int) and _RESULT_WORDS.intersection(words(str(name))) for name, index in steps)


def _is_own(field: Field) -> bool:
    names = field.names
    in_list = any(isinstance(part, int) for part in field.path)
    wrappers = WRAPPERS - _RESULT_WORDS - vocabulary("document doc page content resource entity")
    return (len(names) <= 1 and not in_list) or (bool(names) and wrappers.issuperset(names[0]) and len(names) > 1)
