"""Why the Hugging Face Hub refused a request, and what to do about it."""

from collections.abc import Iterator
from typing import Any

LOG_IN = "Run `hf auth login`, or set HF_TOKEN."


def refusal_advice(error: BaseException, repo: str) -> str | None:
    """The cause and remedy of a 401, 403, 429 or 5xx behind `error`, or None if there is none.

    The Hub's client reports most of these as a file that is missing from its cache, and
    transformers wraps that in an error about the connection. So the causes are searched.

    Args:
        error: What the client, or a library that uses it, raised.
        repo: What was asked for, to name in the message.
    """
    from huggingface_hub import errors  # not needed, and so not imported, until something fails

    refusals = (cause for cause in _causes(error) if isinstance(cause, errors.HfHubHTTPError))
    if (refusal := next(refusals, None)) is None:
        return None
    status = refusal.response.status_code
    match refusal:
        case errors.GatedRepoError() if status == 403:
            return (
                f"{repo} is gated. Accept its terms on its Hub page, and wait until access is "
                "granted. A fine-grained token must also be allowed to read gated repositories."
            )
        case errors.GatedRepoError():
            return f"{repo} is gated. Accept its terms on its Hub page, then log in. {LOG_IN}"
        case errors.RepositoryNotFoundError():
            return f"{repo} is not on the Hub, or is private. Check the name, or log in. {LOG_IN}"
        case errors.DisabledRepoError():
            return f"The Hub has disabled {repo}. Ask its publisher, or use another model."
        case _ if status == 401:
            return (
                "The Hub does not accept your token (401): it may have expired or been revoked. "
                f"{LOG_IN} If HF_TOKEN is set, it overrides the login."
            )
        case _ if status == 403 and "Authorization" not in refusal.response.request.headers:
            return (
                f"The request for {repo} was refused (403){_reason(refusal)}. No token was sent. "
                f"If a proxy or firewall blocks it, use `zoo pull` elsewhere. Otherwise log in. "
                f"{LOG_IN}"
            )
        case _ if status == 403:
            return (
                f"Your token lacks the rights for {repo} (403){_reason(refusal)}. Use one that has "
                f"them, or ask the repository's owner. {LOG_IN}"
            )
        case _ if status == 429:
            return (
                f"The Hub has had too many requests from you (429). Wait {_pause(refusal.response)}"
                " and try again. Logging in raises the limit. Before starting many workers, fetch "
                "the model once with `zoo pull`."
            )
        case _ if status >= 500:
            return (
                f"The Hub has a fault of its own ({status}), and could not serve {repo}. Your "
                "connection and login are not the cause. Try again later."
            )
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _reason(refusal: Any) -> str:
    """The Hub's own words, which tell a missing permission from a full storage quota."""
    words = " ".join((refusal.server_message or "").split()).rstrip(".")
    return f'. The Hub says: "{words}"' if words else ""


def _pause(response: Any) -> str:
    from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

    limit = parse_ratelimit_headers(response.headers)
    if limit and limit.remaining == 0:
        return f"{limit.reset_in_seconds} s"
    seconds = response.headers.get("Retry-After", "")
    return f"{seconds} s" if seconds.isdigit() else "a few minutes"
