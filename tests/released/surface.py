"""All that a program may use: public names with their arguments, flags and pages.

`python -m tests.released.surface` wrote surface.txt at commit 72261a4.
"""

import inspect
from dataclasses import fields, is_dataclass
from pathlib import Path

from typer.main import get_command

import retaug
from retaug import cli
from tests.released.answers import CLASSES, REVIEWS, inputs

RECORDED = Path(__file__).with_name("surface.txt")


def _arguments(name, function):
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if one.kind == one.KEYWORD_ONLY else place
        need = "required" if one.default is one.empty else "optional"
        if not one.name.startswith("_"):
            yield f"{name}({one.name}): {where}, {need}"


def _members(kind):
    own = [name for name in vars(kind) if not name.startswith("_")]
    for name in (
        (*own, *(field.name for field in fields(kind) if not field.name.startswith("_")))
        if is_dataclass(kind)
        else own
    ):
        yield f"{kind.__name__}.{name}"
        if inspect.isfunction(method := getattr(kind, name, None)):
            yield from _arguments(f"{kind.__name__}.{name}", method)


def _returned():
    """Classes that have no public name, but whose objects a program gets."""
    captioner, reader = retaug.load("flickr8k/best"), retaug.load("imdb/sar-avg")
    seen = captioner.explain(inputs("flickr8k")[0])
    compared = retaug.compare("imdb/baseline", reader)
    returned = [
        *(seen.tokens[0], seen.given, seen.neighbors[0], seen.word_map, compared.difference),
        *(captioner.effects(seen)[0], captioner.paths(seen, "a man"), compared),
        retaug.load("habeas/baseline").explain(CLASSES[0]).source[0],
        reader.attribution(reader.explain(REVIEWS[0])),
        captioner.example(seen.neighbors[0].id),
    ]
    return {type(one) for one in returned}


def _flags(name, command):
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts):
            if flag.startswith("-"):
                yield f"{name} {flag}"
    yield name
    for word, below in getattr(command, "commands", {}).items():
        yield from _flags(f"{name} {word}", below)


def surface():
    for module in (retaug, retaug.plots, retaug.nn):
        for name in module.__all__:
            yield (path := f"{module.__name__}.{name}")
            if inspect.isfunction(value := getattr(module, name)):
                yield from _arguments(path, value)
            elif inspect.isclass(value):
                yield from _members(value)
    for kind in (retaug.TableOptions, retaug.nn.Memory, retaug.nn.MultiLevelAttention):
        yield from _arguments(kind.__name__, kind)
    for kind in _returned():
        yield from _members(kind)
    yield from _flags("retaug", get_command(cli._commands(only_app=False)))
    yield from (f"page /{p.stem}" for p in (Path(__file__).parents[2] / "pages").glob("*.py"))


if __name__ == "__main__":
    RECORDED.write_text("\n".join(sorted(set(surface()))) + "\n", "utf-8")
