"""`--help` as two plain columns. Typer's own has up to six, which leave a narrow terminal no room for whole words."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from inspect import cleandoc
from textwrap import fill
from typing import Any

from typer import style
from typer.core import TyperArgument, TyperCommand, TyperGroup

_WIDEST_TERM = 24
_PLACEHOLDERS = {"int": "N", "float": "NUMBER", "str": "TEXT"}

Rows = Sequence[tuple[str, str]]


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [one for one in self.params if isinstance(one, TyperArgument)]
        return ["[OPTIONS]", *(_name(one) if one.required else f"[{_name(one)}]" for one in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, _parameters(self, ctx))

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        for paragraph in _paragraphs(self):
            formatter.write(f"\n{_wrapped(paragraph, formatter.width, '', 0)}\n")


class Group(TyperGroup):
    format_help_text = Command.format_help_text

    def format_options(self, ctx: Any, formatter: Any) -> None:
        panels = defaultdict(list)
        for name, command in self.commands.items():
            panels[vars(command)["rich_help_panel"]].append((name, _paragraphs(command)[0]))
        _write(formatter, panels | _parameters(self, ctx))


def _paragraphs(command: Any) -> list[str]:
    return cleandoc(command.help).split("\n\n")


def _name(argument: TyperArgument) -> str:
    return str(argument.name).upper() + "..." * (argument.nargs != 1)


def _parameters(command: Any, ctx: Any) -> dict[str, list[tuple[str, str]]]:
    panels: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Options=[])
    for parameter in command.get_params(ctx):
        if not (record := parameter.get_help_record(ctx)):
            continue
        term, text = record
        text = re.sub(r"default: \((.*?)\)(?=[];])", r"default: \1", text).replace("  [", " [")
        if isinstance(parameter, TyperArgument):
            panels["Arguments"].append((_name(parameter), text.removesuffix("[required]")))
        else:
            panel = getattr(parameter, "rich_help_panel", None) or "Options"
            panels[panel].append((re.sub(r"<(?:list\[)?(.*?)(?: range)?\]?>", _placeholder, term), text))
    return panels


def _placeholder(kind: re.Match[str]) -> str:
    """For a type as Typer shows it, such as `<list[str]>`. Choices stay as they are typed."""
    return kind[1] if "|" in kind[1] else _PLACEHOLDERS.get(kind[1], kind[1].upper())


def _write(formatter: Any, panels: Mapping[str, Rows]) -> None:
    terms = [len(term) for rows in panels.values() for term, _ in rows]
    indent = max(length for length in terms if length <= _WIDEST_TERM) + 4
    for title, rows in panels.items():
        if rows:
            formatter.write(f"\n{style(f'{title}:', bold=True)}\n")
        for term, text in rows:
            if len(term) > _WIDEST_TERM:
                formatter.write(f"  {term}\n")
                term = ""
            formatter.write(f"{_wrapped(text, formatter.width, f'  {term}', indent)}\n")


def _wrapped(text: str, width: int, term: str, indent: int) -> str:
    """Options and names have hyphens, at which Typer would break a line."""
    return fill(
        text,
        width,
        initial_indent=term.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
