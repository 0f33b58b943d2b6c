"""Each refusal by the Hub gets its own cause and remedy. The Hub is `tests/support/hub.py`."""

import pytest

import zoo
from tests.support.hub import NARROW, STRANGER, Repo

REPO = "ours/marker"
REFUSALS = pytest.mark.parametrize(
    ("status", "headers", "advice"),
    [
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "expired"),
        (403, {"X-Error-Message": "Over quota."}, 'lacks the rights .* says: "Over quota'),
        (429, {}, "too many requests .* Wait a few minutes"),
        (429, {"Retry-After": "7"}, "Wait 7 s"),
        (429, {"RateLimit": '"api";r=0;t=55'}, "Wait 55 s"),
        (500, {}, r"fault of its own \(500\).* Try again later"),
        (503, {}, r"fault of its own \(503\)"),
    ],
)


@pytest.fixture(autouse=True)
def no_pause_between_tries(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)


@REFUSALS
@pytest.mark.parametrize("refused", ["", "safetensors"], ids=["every request", "the weights"])
def test_a_refused_model(hub, marker_model, refused, status, headers, advice):
    marker_model.push_to_hub(REPO)
    hub.fault = refused, status, headers
    with pytest.raises(zoo.ZooError, match=advice):
        zoo.load(f"hf://{REPO}")


@REFUSALS
@pytest.mark.parametrize("library", ["timm", "hf"])
def test_a_refused_encoder(hub, library, status, headers, advice):
    hub.fault = "", status, headers
    with pytest.raises(zoo.ZooError, match=f"'ours/eye' cannot be loaded.*{advice}"):
        zoo.create(f"{library}:ours/eye")


def test_a_refusal_blames_no_token_if_none_was_sent(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "")
    hub.fault = "", 403, {}
    with pytest.raises(zoo.ZooError, match=r"No token was sent.*proxy"):
        zoo.load(f"hf://{REPO}")


@pytest.mark.parametrize("tower", ["image_tower", "text_tower"])
def test_a_refused_tower(hub, unpaired, tmp_path, tower):
    hub.fault = "", 429, {}
    with pytest.raises(zoo.ZooError, match=r"ours/tower.*too many requests"):
        zoo.train(out=tmp_path / "run", **unpaired | {tower: "hf:ours/tower"})


@REFUSALS
@pytest.mark.parametrize("refused", ["whoami", "/commit/"])
def test_a_refused_upload(hub, marker_model, refused, status, headers, advice):
    hub.fault = refused, status, headers
    with pytest.raises(zoo.ZooError, match=advice):
        marker_model.push_to_hub(REPO)


@pytest.mark.parametrize(("token", "advice"), [("", "then log in"), (STRANGER, "until access is")])
def test_a_gated_encoder_tells_no_login_from_no_access(hub, monkeypatch, token, advice):
    hub.repos["ours/eye"] = Repo(private=False, gated=True)
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(zoo.ZooError, match=f"is gated.*{advice}"):
        zoo.create("hf:ours/eye")


def test_a_cached_model_loads_while_the_hub_is_down(hub, marker_model):
    marker_model.push_to_hub(REPO)
    classes = zoo.load(f"hf://{REPO}").classes
    hub.fault = "", 503, {}
    assert zoo.load(f"hf://{REPO}").classes == classes


@pytest.mark.parametrize(
    ("exists", "scope", "advice"),
    [(True, REPO, "lacks the rights"), (False, "ours", "may not make repositories under 'ours'")],
)
def test_a_narrow_token_is_checked_before_anything_is_sent(
    hub, marker_model, monkeypatch, exists, scope, advice
):
    hub.repos |= {REPO: Repo()} if exists else {}
    hub.narrow_scope = ["ours/other"]
    monkeypatch.setenv("HF_TOKEN", NARROW)
    with pytest.raises(zoo.ZooError, match=advice):
        marker_model.push_to_hub(REPO)
    assert {request.split()[0] for request in hub.requests} == {"GET"}
    hub.narrow_scope = [scope]
    assert marker_model.push_to_hub(REPO).commit in hub.repos[REPO].commits
