"""YAML as plain data, with the line of everything in it.

Every scalar stays text, so 0.10, 007 and `no` mean what they say. The models convert them.
"""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from tieout.connections import address
from tieout.errors import TieoutError, counted

MAX_BYTES = 8 * 2**20
MAX_VALUES = 1_000_000
_MAX_DEPTH = 30
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile("PASS|PWD|SECRET|TOKEN|KEY|CREDENTIAL|URL|DSN", re.IGNORECASE)

Place = tuple[str, ...]


@dataclass
class Document:
    path: Path
    data: Any = None
    secrets: dict[str, str] = field(default_factory=dict)
    """Values from the environment whose names say that they must not be shown."""
    _lines: dict[Place, int] = field(default_factory=dict)
    _mistakes: dict[tuple[int, str], None] = field(default_factory=dict)
    _unset: set[Place] = field(default_factory=set)

    def line(self, place: Place) -> int:
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)

    def afresh(self) -> "Document":
        """The same, to note other mistakes in."""
        return replace(self, _mistakes={})

    def place_of(self, within: Place, message: str) -> Place:
        """The setting, metric or rule that a message begins by naming, or else `within`."""
        found = re.match(r"The (metric|rule) '(.+?)'|(\w+) ", message)
        inner = () if found is None else (f"{found[1]}s", found[2]) if found[1] else (found[3],)
        return (*within, *inner) if (*within, *inner) in self._lines else within

    def add_mistake(self, place: Place, message: str) -> None:
        # A value with an unset variable in it is wrong for that reason alone.
        if place not in self._unset:
            self._note(self.line(place), place, message)

    def raise_mistakes(self) -> None:
        if self._mistakes:
            lines = [f"line {line}: {message}" for line, message in sorted(self._mistakes)]
            title = f"{self.path} has {counted(len(lines), 'mistake')}."
            raise TieoutError(self.redacted("\n".join([title, *lines])))

    def redacted(self, text: str) -> str:
        for name, value in self.secrets.items():
            text = text.replace(value, f"${{{name}}}")
        return text

    def _note(self, line: int, place: Place, message: str) -> None:
        where = f"{'.'.join(place)}: " if place else ""
        self._mistakes[line, where + message + "." * (message[-1] not in ".?")] = None

    def _plain(self, node: Node, place: Place, budget: list[int]) -> Any:
        budget[0] -= 1
        if budget[0] < 0 or len(place) > _MAX_DEPTH:
            raise TieoutError(
                f"{self.path} is nested too deeply, or its aliases expand past {MAX_VALUES:,} "
                "values. Simplify it."
            )
        if isinstance(node, MappingNode):
            return self._mapping(node, place, budget)
        if isinstance(node, SequenceNode):
            for number, item in enumerate(node.value):
                self._lines[(*place, str(number))] = item.start_mark.line + 1
            return [
                self._plain(item, (*place, str(n)), budget) for n, item in enumerate(node.value)
            ]
        if isinstance(node, ScalarNode) and not node.style and node.value in ("", "~", "null"):
            return None
        return _VARIABLE.sub(lambda found: self._variable(found, place), node.value)

    def _mapping(self, node: MappingNode, place: Place, budget: list[int]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in sorted(node.value, key=lambda entry: entry[0].value != "<<"):
            name, line = str(key.value), key.start_mark.line + 1
            if name == "<<":
                for other in reversed(value.value if isinstance(value, SequenceNode) else [value]):
                    found = self._plain(other, place, budget)
                    merged |= found if isinstance(found, dict) else {"<<": found}
            elif name in own:
                self._note(
                    line,
                    place,
                    f"'{name}' is repeated: it is on line {self.line((*place, name))} too. Keep "
                    "one",
                )
            else:
                self._lines[(*place, name)] = line
                own[name] = self._plain(value, (*place, name), budget)
        return merged | own

    def _variable(self, found: re.Match[str], place: Place) -> str:
        escaped, name, default = found.groups()
        if escaped:
            return found[0][1:]
        value = os.environ.get(name)
        # A database's URL is only ever shown without its secrets, and then says where to look.
        is_url = place[:1] in (("connections",), ("hub",)) and address.is_database(value or "")
        if value and _SECRET_NAME.search(name) and len(value) > 3 and not is_url:
            self.secrets[name] = value
        if value is None and default is None:
            self.add_mistake(
                place, f"the environment has no {name}. Set it, or write ${{{name}:-default}}"
            )
            self._unset.add(place)
            return found[0]
        return value or default or ""


def read(path: Path, only: str | None = None) -> Document:
    """With `only`, all other sections are left out."""
    document = Document(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TieoutError(
                f"{path} is larger than {MAX_BYTES // 2**20} MiB, which is the limit."
            )
        root = YAML(typ="safe", pure=True).compose(path.read_bytes())
    except FileNotFoundError:
        raise TieoutError(
            f"{path} does not exist. Write one with `tieout init SOURCE TARGET`, or name it with "
            "-f."
        ) from None
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        raise TieoutError(
            f"{path}, line {line}: this is not YAML ({error.problem}). "
            "Check the indentation, and put quotes around a value that holds : , { * or #."
        ) from None
    except (YAMLError, RecursionError):
        raise TieoutError(f"{path} cannot be read as YAML. Save it as UTF-8 text.") from None
    if only is not None and isinstance(root, MappingNode):
        root.value = [(key, value) for key, value in root.value if key.value == only]
    document.data = None if root is None else document._plain(root, (), [MAX_VALUES])
    return document
