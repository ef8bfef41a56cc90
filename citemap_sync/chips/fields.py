"""Which field of an item suits which role, judged by names and values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from citemap_sync.chips.links import API, is_web_link, link_problem
from citemap_sync.mapping.pointer import join
from citemap_sync.mapping.rules import MAX_POINTER_LENGTH

Path = tuple[str | int, ...]

SAMPLE = 20
_MAX_DEPTH = 6
_MAX_FIELDS = 500


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(singular(word) for word in text.split())


def singular(word: str) -> str:
    return re.sub(r"(?<=[^s])s$", "", re.sub(r"(?<=ch|sh)es$|(?<=ss)es$", "", re.sub(r"ies$", "y", word)))


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    return tuple(singular(word.lower()) for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[:100]))


_LINK_WORDS = vocabulary("url uri link href permalink")
_PAGE_WORDS = vocabulary("html web webui browse browser view permalink canonical public share landing alternate")
_LESSER_LINK_WORDS = vocabulary("download pdf raw edit editui tiny tinyui short homepage website external embed")
_MACHINE_LINK_WORDS = vocabulary(
    "api self avatar icon favicon thumbnail thumb image img logo photo picture cover banner artwork next prev previous"
    " clone git ssh svn webhook callback upload schema context license base stream"
)
# A field below one of these describes something related to the item, not the item.
RELATED = vocabulary(
    "author owner user creator created modified edited updated assignee assigned reporter requester committer uploader"
    " actor sender member reviewer parent repository repo project space team organization org workspace channel"
    " milestone label tag status state priority issuetype type category attachment comment reply related reference"
    " citation child subtask ancestor breadcrumb folder board group account publisher journal album artist service"
    " version license image thumbnail avatar icon cover facet suggestion sitelink cycle"
)
# These only wrap the item's own fields.
WRAPPERS = vocabulary(
    "fields attributes properties metadata meta source data document doc payload node content item result links urls"
    " snippet info detail record entity value resource page external primary location"
)
_TITLES = {
    "title": 10, "headline": 9, "heading": 9, "subject": 9, "name": 7, "question": 6, "summary": 6, "label": 5,
    "filename": 6, "topic": 5, "caption": 4, "login": 4, "username": 4, "path": 3.5, "message": 3.5, "key": 2,
    "slug": 2, "text": 1.5, "description": 1.5,
}  # fmt: skip
_SNIPPETS = {
    "snippet": 10, "excerpt": 10, "highlight": 9, "abstract": 9, "summary": 8, "description": 8, "extract": 8,
    "preview": 7, "text": 7, "content": 6, "body": 6, "context": 5, "chunk": 5, "message": 4,
}  # fmt: skip
_IDS = {"id": 10, "uuid": 9, "key": 8, "identifier": 8, "sha": 7, "doi": 7, "uid": 7, "gid": 7}
# As in title/rendered or display_name: these words leave a name's meaning as it is.
_FILLERS = vocabulary("plain text rendered value raw display full short content en default markdown")
_MACHINE_TEXT = re.compile(r"[0-9a-fA-F-]{16,}|\d{4}-\d\d-\d\dT\S+")


class Field(NamedTuple):
    path: Path
    values: list[str]  # the non-empty texts found at the path, one an item
    coverage: float

    @property
    def pointer(self) -> str:
        return join(self.path)

    @property
    def names(self) -> list[tuple[str, ...]]:
        return [words(part) for part in self.path if isinstance(part, str)]


def text_fields(items: list[Any]) -> list[Field]:
    sample = items[:: max(1, len(items) // SAMPLE)][: 2 * SAMPLE]
    found: defaultdict[Path, list[str]] = defaultdict(list)
    for item in sample:
        level: list[tuple[Path, Any]] = [((), item)]
        for _ in range(_MAX_DEPTH + 1):
            for path, value in level:
                if isinstance(value, str) and value.strip():
                    found[path].append(value)
            level = [child for parent in level for child in _children(*parent)][:_MAX_FIELDS]
    fields = (Field(path, values, len(values) / len(sample)) for path, values in found.items())
    return [field for field in fields if _can_be_written(field.pointer)]


def _children(path: Path, value: Any) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        yield from (((*path, key), child) for key, child in islice(value.items(), _MAX_FIELDS))
    elif isinstance(value, list):
        yield from (((*path, index), child) for index, child in enumerate(value[:4]))


def _can_be_written(pointer: str) -> bool:
    return len(pointer) <= MAX_POINTER_LENGTH and not re.search("[\ud800-\udfff]", pointer)


def best_field(role: str, fields: list[Field], subject: frozenset[str] = frozenset()) -> tuple[Field, float] | None:
    """The best field for the role, with its score. `subject` holds the words for what an item is."""
    scored = ((field, _SCORERS[role](field, subject)) for field in fields)
    return max(((field, score) for field, score in scored if score > 0), key=lambda pair: pair[1], default=None)


def _distance(names: list[tuple[str, ...]], subject: frozenset[str]) -> float | None:
    """How far the objects around a field take it from the item; None where they make it another thing's field."""
    distance = 0.0
    for name in names:
        if RELATED.intersection(name) - subject:
            return None
        distance += 0.5 if WRAPPERS.union(subject, _LINK_WORDS).issuperset(name) else 2
    return distance


def _variety(field: Field) -> float:
    return len(set(field.values)) / len(field.values)


def _link_score(field: Field, subject: frozenset[str]) -> float:
    links = [value for value in field.values if is_web_link(value)]
    if len(links) < len(field.values) * 0.8:
        return 0
    names = field.names
    leaf = set(names[-1]) if names else set()
    every = {word for name in names for word in name}
    says_page = bool(every & _PAGE_WORDS)
    problems = [link_problem(link) for link in links]
    if sum(problem is not None and not (says_page and problem == API) for problem in problems) > len(links) / 2:
        return 0
    distance = _distance(names[:-1], subject)
    foreign = (leaf & RELATED) - subject
    if distance is None or foreign or every & (_MACHINE_LINK_WORDS - {"self"}) - subject:
        return 0
    is_constant = len(links) > 1 and len(set(links)) == 1
    unknown = leaf - _LINK_WORDS - _PAGE_WORDS - subject - {"self", "page", "source", "profile"}
    score = 6 + 3 * says_page + 2 * bool(every & _LINK_WORDS) - 1.5 * bool(unknown) - distance
    score -= 3 * bool(every & _LESSER_LINK_WORDS) + 2 * ("self" in every) + 3 * is_constant
    score -= 0.1 * sum(part for part in field.path if isinstance(part, int))
    return max(0.1, (score + 2 * _variety(field)) * field.coverage**2) if field.coverage >= 0.3 else 0


def _named_score(weights: dict[str, Any], field: Field, subject: frozenset[str]) -> float:
    """The weight of the name that says what the field is, less for each word and wrapper that qualifies it."""
    names = field.names
    best = 0.0
    for index in range(len(names) - 1, -1, -1):
        name = names[index]
        for word in weights.keys() & set(name):
            others = set(name) - {word} - _FILLERS - subject - WRAPPERS - weights.keys() - {"file"}
            distance = _distance(names[:index], subject)
            if distance is not None and not others & RELATED:
                best = max(best, weights[word] * (0.6 if others else 1) - distance * 0.6 - 0.2 * (len(name) - 1))
        if not _FILLERS.issuperset(name):
            break
    return best * field.coverage - 0.1 * sum(part for part in field.path if isinstance(part, int))


def _is_prose(field: Field) -> bool:
    machine = sum(is_web_link(value) or bool(_MACHINE_TEXT.fullmatch(value[:100])) for value in field.values)
    return machine <= len(field.values) / 2


def _length(field: Field) -> float:
    return sum(map(len, field.values)) / len(field.values)


def _title_score(field: Field, subject: frozenset[str]) -> float:
    score = _named_score(_TITLES, field, subject)
    if score <= 0 or not _is_prose(field):
        return 0
    return score * (0.5 + _variety(field) / 2) * (0.3 if _length(field) > 200 else 1)


def _snippet_score(field: Field, subject: frozenset[str]) -> float:
    is_near = (_distance(field.names[:-1], subject.union(_SNIPPETS)) or 0) < 2
    score = _named_score(_SNIPPETS, field, subject) if is_near else 0
    return score if score > 0 and _is_prose(field) and any(" " in v or not v.isascii() for v in field.values) else 0


def _id_score(field: Field, subject: frozenset[str]) -> float:
    usable = field.coverage == 1 and _variety(field) == 1 and _length(field) < 200
    score = _named_score(_IDS, field, subject) if usable else 0
    return score if score >= 5.5 else 0


_SCORERS: dict[str, Callable[[Field, frozenset[str]], float]] = {
    "uri": _link_score,
    "title": _title_score,
    "snippet": _snippet_score,
    "id": _id_score,
}
