"""One commit to a repository on the Hub, and the checks that come before it."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from zoo.contracts.weights.hub_refusals import LOG_IN
from zoo.core.errors import ZooError, listing
from zoo.store.card_metadata import LIBRARY
from zoo.store.folder import CONFIG, files_in
from zoo.store.hub import PARTS, explain_hub, parse_address

_AGAIN = "Nothing is lost: run the same command again."


def repository(name: str) -> str:
    fault = f"Cannot publish as '{name}'. Write org/name, with your user or organisation as org."
    try:
        repo, revision = parse_address(name)
        validate_repo_id(repo)
    except (ZooError, ValueError):
        raise ZooError(fault) from None
    if revision:
        raise ZooError(fault)
    return repo


def check_destination(repo: str, *, public: bool) -> ModelInfo | None:
    """Check that this login may publish to `repo`. Return its info, or None if it is new."""
    api = HfApi()
    with explain_hub(repo, _AGAIN):
        user = api.whoami()
        token = user.get("auth", {}).get("accessToken", {})
        if token.get("role") == "read":
            raise ZooError(f"Your token can only read. Make one that can write. {LOG_IN}")
        try:
            there = api.model_info(repo)
        except RepositoryNotFoundError:
            _check_may_create(repo.partition("/")[0], user, token)
            return None
        api.auth_check(repo, write=True)
    if not (there.private or public):
        raise ZooError(f"{repo} exists and is public. Pass --public, or use another name.")
    if CONFIG in _files(there) and there.library_name != LIBRARY:
        raise ZooError(f"{repo} holds a model that is not zoo's. Use another name.")
    return there


def _check_may_create(owner: str, user: dict[str, Any], token: dict[str, Any]) -> None:
    """The Hub checks rights only to a repository that exists, so these are read from the login."""
    groups = [org["name"] for org in user.get("orgs", []) if org.get("roleInOrg") != "read"]
    if owner.casefold() not in map(str.casefold, owners := [user["name"], *groups]):
        raise ZooError(f"You cannot publish under '{owner}', only under: {listing(owners)}.")
    if (scopes := token.get("fineGrained", {}).get("scoped")) is None:
        return
    own = (scope for scope in scopes if scope["entity"].get("name", "").lower() == owner.lower())
    if not any(fnmatch(right, "repo*write") for scope in own for right in scope["permissions"]):
        raise ZooError(
            f"Your fine-grained token may not make repositories under '{owner}'. In the Hub's "
            f"settings, give it write access to them, or use another token. {LOG_IN}"
        )


def upload(folder: Path, repo: str, message: str, *, public: bool) -> str:
    """Upload a folder as one commit, so that no partial upload shows. Return the commit's id."""
    api, files, there = HfApi(), files_in(folder), check_destination(repo, public=public)
    parts = (name for name in _files(there) if any(fnmatch(name, part) for part in PARTS))
    stale = [name for name in parts if name not in files]
    with explain_hub(repo, _AGAIN):
        if there is None:
            api.create_repo(repo, private=True)
        changes = [CommitOperationAdd(name, file) for name, file in files.items()]
        commit = api.create_commit(
            repo, [*changes, *map(CommitOperationDelete, stale)], commit_message=message
        )
        if public and (there is None or there.private):
            api.update_repo_settings(repo, private=False)
    return commit.oid


def _files(there: ModelInfo | None) -> list[str]:
    return [file.rfilename for file in (there.siblings if there else None) or []]
