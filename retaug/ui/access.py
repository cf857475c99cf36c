"""Who may do what. The owner is whoever has the workspace's token; all others are visitors.

Where a request comes from proves nothing, as other accounts and tunnels are local too.
"""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.files import SHIPPED_MODELS, atomic, digest, lock, workspace
from retaug.data.sets import downloads
from retaug.ui import browser, query_params

if TYPE_CHECKING:
    from retaug.store.cards import Card

OWNER_ONLY = (
    "Only the owner of this server can train models and use its folders. If you started it, open "
    "the link with the token that its terminal shows."
)


def token() -> str:
    """The owner's token, from a file that only this account can read. It is made on first use."""
    path = workspace() / "token"
    if not path.is_file():
        with lock(path):  # replicas that start together must agree
            if not path.is_file():
                with atomic(path) as draft:
                    draft.touch(0o600)
                    draft.write_text(secrets.token_hex(24), "utf-8")
    return path.read_text("utf-8").strip()


def is_owner() -> bool:
    """Whether this browser holds the token, unless RETAUG_LOCAL_ACCESS decides for everyone."""
    setting = os.environ.get("RETAUG_LOCAL_ACCESS")
    if setting:
        return setting.lower() in ("1", "true", "yes", "on")
    return _is_token(browser.stored(_token_key()))


def take_token() -> None:
    """Gives the browser the token in the address to keep, if it is this workspace's."""
    given = query_params.get("token")
    if _is_token(given):
        browser.store(_token_key(), given)
    elif given:
        st.session_state["wrong-token"] = True


def admit(connected: bool) -> bool:
    """Begins each run of a page. Gives False once, after a link with a wrong token.

    Until the browser is `connected`, it has not yet taken the token out of its history.
    """
    downloads.by_visitor.set(None if is_owner() else bool(browser.stored("terms")))
    if not connected:
        return True
    if query_params.get("token"):
        query_params.put("token")  # or it would travel with the next link that is copied
    return not st.session_state.pop("wrong-token", False) or is_owner()


def accept_terms() -> None:
    """The owner accepts them for the workspace, and a visitor for one browser."""
    if is_owner():
        downloads.accept()
    else:
        browser.store("terms", "accepted")


def may_fetch(model: str) -> bool:
    """Anyone may download the models that retaug names by default, and only the owner others."""
    return model in hub.PINNED or is_owner()


def sees(*names: str) -> bool:
    """Whether this browser may see something of the workspace that goes by any of these names."""
    shared = {name.strip() for name in os.environ.get("RETAUG_SHARE", "").split(",")}
    return not shared.isdisjoint(names) or is_owner()


def cards() -> dict[str, "Card"]:
    """The trained models that this browser may see, by name."""
    from retaug.store.cards import readable_cards  # here, so that the first page does not wait

    return {
        name: card
        for name, card in readable_cards().items()
        if card.folder.is_relative_to(SHIPPED_MODELS.resolve()) or sees(name, card.data.name)
    }


def typed_path(text: str) -> Path:
    """A path on the server that the owner typed, checked."""
    # Unlike pathlib, os.path raises nothing on an odd or a forbidden path.
    path = Path(os.path.expanduser(text.strip().strip('"')))  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise RetaugError(f"{path} does not exist or cannot be read; check the path.")
    return path


def _is_token(given: str) -> bool:
    with suppress(RetaugError, OSError):  # a workspace that cannot hold a token has no owner
        return bool(given) and secrets.compare_digest(given.encode(), token().encode())
    return False


def _token_key() -> str:
    """One port may serve several workspaces in turn, so each has a key of its own."""
    return f"owner-{digest(str(workspace().resolve()))}"
