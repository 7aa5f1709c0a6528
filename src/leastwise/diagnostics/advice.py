"""Advice in its reader's language: Python at a prompt, a command in a shell, and words alone in a report."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    """One way to act on advice."""

    python: str
    options: Mapping[str, str | None] = field(default_factory=dict)  # to add to the command; None for a flag
    formula: str | None = None  # in place of the one that was typed
    command: str = "fit"


class Audience:
    """Someone who reads a report, and runs nothing."""

    _CODE = re.compile(r"\w\(\)|\b(?:lw|fit)\.\w|\b[a-z_]+=| --[a-z]|\blump\(.*\) would")

    def advise(self, words: str, *steps: Step) -> str:
        """`words` make a sentence by themselves."""
        return f"{words}."

    def has_given(self, option: str) -> bool:
        return False

    def respelt(self, message: str) -> str:
        """A note or an error, which lower layers write for Python."""
        return " ".join(part for part in re.split(r"(?<=\.) ", message) if not self._CODE.search(part))


class Programmer(Audience):
    def advise(self, words: str, *steps: Step) -> str:
        return f"{words}: {' or '.join(step.python for step in steps)}."

    def respelt(self, message: str) -> str:
        return message


@dataclass(frozen=True)
class ShellUser(Audience):
    data: str
    formula: str
    options: Sequence[tuple[str, str | None]]  # those typed that say how to read, which rows to use and which errors
    search: Sequence[tuple[str, str | None]]  # those that say how to search
    takes: Callable[[str, str | None], bool]  # whether an option is one of a command's, or of any command's

    def advise(self, words: str, *steps: Step) -> str:
        return "\n".join([f"{words}:", *map(self._command, steps), ""])

    def _command(self, step: Step) -> str:
        replaced = {*step.options, *["vcov"] * ("cluster" in step.options)} - {"omit_row"}
        kept = [(name, value) for name, value in self.options if self.takes(name, step.command)]
        kept += self.search if step.command == "select" and "method" not in step.options else []
        words = ["leastwise", step.command, self.data, step.formula or self.formula]
        added = dict(step.options)
        if "subset" in added:
            added["subset"] = "".join(f"({value}) & " for name, value in kept if name == "subset") + str(
                added["subset"]
            )
        for name, value in (*(each for each in kept if each[0] not in replaced), *added.items()):
            words += [_flag(name)] if value is None else [_flag(name), value]
        return " ".join(map(_typed, words))

    def has_given(self, option: str) -> bool:
        return any(name == option for name, _ in self.options)

    def respelt(self, message: str) -> str:
        def as_option(match: re.Match[str]) -> str:
            name, value = match[1], next(filter(None, match.groups()[1:]), "")
            if not self.takes(name, None):
                return match[0]
            return _flag(name) if value in ("", "True") else f"{_flag(name)} {_typed(value)}"

        return re.sub(
            r"""(?<![\w'"(])([a-z_]+)=(?:"([^"]*)"|'([^']*)'|(\w+(?:\.\d+)?)|(?=[ .,]|$))""", as_option, message
        )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _typed(word: str) -> str:
    """In double quotes where a shell reads them literally, since every platform's shell knows those."""
    return f'"{word}"' if shlex.quote(word) != word and not re.search(r'["$`\\]|!(?!=)', word) else shlex.quote(word)


_PROGRAMMER = Programmer()
_AUDIENCE: ContextVar[Audience] = ContextVar("audience", default=_PROGRAMMER)


def audience() -> Audience:
    return _AUDIENCE.get()


def advise(words: str, *steps: Step) -> str:
    return audience().advise(words, *steps)


@contextmanager
def addressing(reader: Audience) -> Iterator[None]:
    token = _AUDIENCE.set(reader)
    try:
        yield
    finally:
        _AUDIENCE.reset(token)
