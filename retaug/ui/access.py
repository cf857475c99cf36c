"""Who may do what. The owner is whoever has the workspace's token; all others are visitors.

Where a request comes from proves nothing, as other accounts and tunnels are local too.
"""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from retaug.data.sets import terms
from retaug.errors import RetaugError
from retaug.files import atomic, digest, lock
from retaug.folders import SHIPPED_MODELS, workspace
from retaug.ui import query_params, user_state

if TYPE_CHECKING:
    from retaug.store.cards import Card

OWNER_ONLY = (
    "Only the owner of this server can train models and use its folders. If you started it, open "
    "the link with the token that its terminal shows."
)
_TERMS_COOKIE = "retaug-terms"


def token() -> str:
    """In a file that only this account can read. Deleting the file signs every browser out."""
    if not (path := workspace() / "token").is_file():
        with lock(path):  # replicas that start together must agree
            if not path.is_file():
                write_private(path, secrets.token_hex(24))
    return path.read_text("utf-8").strip()


def write_private(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.touch(0o600)
        draft.write_text(text, "utf-8")


def is_owner() -> bool:
    if setting := os.environ.get("RETAUG_LOCAL_ACCESS"):
        return setting.lower() in ("1", "true", "yes", "on")
    return _is_token(user_state.cookie(_token_cookie()))


def admit() -> bool:
    """Begins each run of a page. Gives False if the address holds a token that is not ours."""
    if given := query_params.get("token"):
        query_params.put("token")  # or it would travel with the next link that is copied
    if _is_token(given):
        user_state.set_cookie(_token_cookie(), given)
    accepted = user_state.mine().get("terms") or user_state.cookie(_TERMS_COOKIE)
    terms.by_visitor.set(None if is_owner() else bool(accepted))
    return not given or is_owner()


def accept_terms() -> None:
    """The owner accepts them for the workspace, and a visitor for one browser."""
    if is_owner():
        terms.accept()
    else:
        user_state.mine()["terms"] = True
        user_state.set_cookie(_TERMS_COOKIE, "accepted")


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
    """With os.path, which unlike pathlib raises nothing on an odd or a forbidden path."""
    path = Path(os.path.expanduser(text.strip().strip('"')))  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise RetaugError(f"{path} does not exist or cannot be read; check the path.")
    return path


def _is_token(given: str) -> bool:
    with suppress(RetaugError, OSError):  # a workspace that cannot hold a token has no owner
        return bool(given) and secrets.compare_digest(given.encode(), token().encode())
    return False


def _token_cookie() -> str:
    """Cookies ignore the port, so each workspace has its own."""
    return f"retaug-owner-{digest(str(workspace().resolve()))}"
