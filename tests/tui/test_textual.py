"""The app stands on Textual's public API alone."""

import ast
import inspect
import sys
from functools import cache

from textual.events import Event
from textual.message import Message

import spkengine.tui

MODULES = [module for name, module in sys.modules.items() if name.startswith(spkengine.tui.__name__)]
CLASSES = [
    one
    for module in MODULES
    for one in vars(module).values()
    if inspect.isclass(one) and one.__module__ == module.__name__
]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


@cache
def private_names(cls):
    """Those that the class itself defines, and those that it uses on `self` or `super()`."""
    body = ast.parse(inspect.getsource(cls)).body[0]
    names = {node.name for node in body.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    for node in ast.walk(body):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("self", "super()"):
            names.add(node.attr)
    return set(filter(is_private, names))


def test_no_private_name_of_textual_is_overridden_or_used():
    shared = {
        f"{cls.__name__}.{name}"
        for cls in CLASSES
        for base in cls.__mro__
        if base.__module__.startswith("textual.")
        for name in private_names(cls) & private_names(base)
    }
    reached = {
        ast.unparse(node)
        for module in MODULES
        for node in ast.walk(ast.parse(inspect.getsource(module)))
        if isinstance(node, ast.Attribute) and is_private(node.attr) and ast.unparse(node.value) != "self"
    }
    assert shared | reached == set()


def test_every_message_is_an_event_and_so_guarded():
    messages = [cls for cls in CLASSES if issubclass(cls, Message)]
    assert messages
    assert all(issubclass(cls, Event) for cls in messages)
