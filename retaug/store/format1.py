"""Reads format 1, whose variants were flat. Its other files are those of format 2."""

from typing import Any

_DEFAULTS = {
    "width": 256, "attention": True, "target": None, "initial_memory": False, "multi_level": False,
    "normalized": True, "exclude_group": True, "head_start": 0.0, "zoneout": 0.0, "sampling": 0.0,
    "continues": None, "reconstruction": 0.0, "warm_up_epochs": 0, "first_words": 100,
    "last_words": 300, "dropout": 0.5, "arnet_from": 0.0, "neighbors": 1, "vote": False,
    "tuned_keys": False, "encoder": None, "bidirectional": False, "direct": False, "beam": 1,
    "length_power": 0.0, "budget": "default",
}  # fmt: skip
_NETWORKS = {  # by task: its kind, and its options
    "caption": ("lstm_decoder", ("attention", "direct")),
    "comment": ("lstm_decoder", ("attention", "direct")),
    "label": ("classifier", ("attention", "bidirectional", "first_words", "last_words")),
    "digit": ("classifier", ("attention",)),
}
_RETRIEVAL = (
    "target", "neighbors", "initial_memory", "multi_level", "normalized", "exclude_group",
    "head_start", "vote",
)  # fmt: skip


def card(content: dict[str, Any]) -> dict[str, Any]:
    flat = _DEFAULTS | content["variant"]
    task = content["data"]["task"]
    kind, names = _NETWORKS[task]
    options = {name: flat[name] for name in names if flat[name] != _DEFAULTS[name]}
    if task == "digit":  # every pixel was read, whatever the card said
        options["first_words"] = 784
    network = {"kind": kind, "width": flat["width"], "dropout": flat["dropout"], "options": options}
    variant = {
        "title": flat["title"],
        "network": network,
        "retrieval": {name: flat[name] for name in _RETRIEVAL} if flat["target"] else None,
        "regularizer": _regularizer(flat),
        "search": {"beam": flat["beam"], "length_power": flat["length_power"]},
        "memory": {"encoder": flat["encoder"], "tuned": flat["tuned_keys"]},
        "continues": flat["continues"],
        "recipe": flat["budget"],
    }
    return content | {"variant": variant}


def weights(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("first_memory.", "first_cell_state."): a for name, a in arrays.items()}


def _regularizer(flat: dict[str, Any]) -> dict[str, Any] | None:
    if strength := flat["reconstruction"]:
        late = {"start": flat["arnet_from"], "ramp": 0.1, "power": 2} if flat["arnet_from"] else {}
        return {
            "kind": "arnet",
            "strength": strength,
            "warm_up_epochs": flat["warm_up_epochs"],
        } | late
    if strength := flat["sampling"]:
        return {"kind": "sampling", "strength": strength, "ramp": 1}
    return {"kind": "zoneout", "strength": flat["zoneout"]} if flat["zoneout"] else None
