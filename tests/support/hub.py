"""A stand-in for the Hugging Face Hub on loopback, with the routes that its client calls."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

WRITER, READER, STRANGER, NARROW = (f"hf_{letter * 34}" for letter in "wrsn")
USERS = {WRITER: ("ours", "write"), READER: ("ours", "read"), STRANGER: ("theirs", "write")}
USERS[NARROW] = ("ours", "fineGrained")  # it may write only to what is in `Hub.narrow_scope`
LICENSES = {"unknown", "other", "apache-2.0", "mit", "cc-by-4.0", "cc-by-nc-nd-4.0"}
REPO = r"((?:datasets/)?[\w.-]+/[\w.-]+)"  # a data set's name in `Hub.repos` has that prefix


class Refusal(Exception):
    """An error response, whose arguments are the HTTP status and the Hub's X-Error-Code."""


@dataclass
class Repo:
    private: bool = True
    gated: bool = False
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})

    @property
    def files(self):
        return self.commits[self.resolve("main")]

    def resolve(self, revision):
        commit = list(self.commits)[-1] if revision in (None, "main") else revision
        if commit not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return commit

    def commit(self, files):
        name = hashlib.sha1(repr((list(self.commits), files)).encode()).hexdigest()
        self.commits[name] = files
        return name


def metadata(card):
    return yaml.safe_load(card.split("---\n")[1]) if card.startswith("---\n") else {}


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.large_files, self.requests = {}, {}, []
        self.drops_uploads = False
        self.narrow_scope = []  # names of organisations and repositories
        self.fault = None  # a pattern for requests, and the status and headers that they get


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append(f"{self.command} {path}")
        size = int(self.headers.get("Content-Length", 0))
        if self.server.drops_uploads and path.startswith("/storage/"):
            self.rfile.read(size // 2)
            return
        self.body, self.extra = self.rfile.read(size), {}
        self.user = USERS.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        status = 200
        try:
            body = self.route(self.command.replace("HEAD", "GET") + " " + path)
        except Refusal as refusal:
            status, code = refusal.args
            body, self.extra = {"error": code}, self.extra | {"X-Error-Code": code}
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (self.extra | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *arguments):
        pass

    def route(self, request):
        if self.server.fault and re.search(self.server.fault[0], request):
            _, status, self.extra = self.server.fault
            raise Refusal(status, "Staged fault")
        for pattern, action in {
            "GET /api/whoami-v2": self.whoami,
            "POST /api/repos/create": self.create,
            "POST /api/validate-yaml": self.validate,
            f"POST /api/models/{REPO}/preupload/main": self.preupload,
            f"POST /{REPO}.git/info/lfs/objects/batch": self.batch,
            r"PUT /storage/(\w+)": self.store,
            f"POST /api/models/{REPO}/commit/main": self.commit,
            f"PUT /api/models/{REPO}/settings": self.settings,
            f"GET /api/models/{REPO}/auth-check/write": self.check_writing,
            rf"GET /api/(?:models/)?{REPO}/tree/(\w+)": self.tree,
            f"GET /api/(?:models/)?{REPO}(?:/revision/(.+))?": self.info,
            rf"GET /{REPO}/resolve/([\w.]+)/(.+)": self.download,
        }.items():
            if found := re.fullmatch(pattern, request):
                return action(*found.groups())
        raise Refusal(404, "NoSuchRoute")

    def repo(self, name, write=False):
        repo = self.server.repos.get(name)
        if repo is None or (repo.private and not self.owns(name)):
            raise Refusal(404 if self.user else 401, "RepoNotFound")
        if write and not self.may_write(name):
            raise Refusal(403, "Forbidden")
        return repo

    def owns(self, name):
        return self.user and self.user[0] == name.partition("/")[0]

    def may_write(self, name):
        if not self.owns(name):
            return False
        is_in_scope = {name, self.user[0]} & set(self.server.narrow_scope)
        return self.user[1] == "write" or (self.user[1] == "fineGrained" and is_in_scope)

    def check_writing(self, name):
        self.repo(name, write=True)
        return {}

    def whoami(self):
        if not self.user:
            raise Refusal(401, "Unauthorized")
        organisation, role = self.user
        groups = [{"name": organisation, "roleInOrg": "write"}]
        token = {"role": role}
        if role == "fineGrained":
            scopes = [{"entity": {"name": organisation}, "permissions": ["repo.content.read"]}]
            for name in self.server.narrow_scope:
                scopes.append({"entity": {"name": name}, "permissions": ["repo.write"]})
            token[role] = {"scoped": scopes}
        return {"name": "user", "orgs": groups, "auth": {"accessToken": token}}

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        if not self.may_write(name):
            raise Refusal(403, "Forbidden")
        if name in self.server.repos:
            raise Refusal(409, "Conflict")
        self.server.repos[name] = Repo(private=asked.get("visibility") == "private")
        return {"url": f"{self.server.url}/{name}"}

    def validate(self):
        header = metadata(json.loads(self.body)["content"])
        is_named = re.fullmatch(r"[a-z0-9.-]+", header.get("license_name", "none"))
        if header["license"] not in LICENSES or not is_named:
            raise Refusal(400, "BadMetadata")
        return {}

    def preupload(self, name):
        held = self.repo(name, write=True).files

        def plan(path):
            is_large = path.endswith(".safetensors")
            oid = (sha256 if is_large else blob_id)(held[path]) if path in held else None
            mode = "lfs" if is_large else "regular"
            return {"path": path, "uploadMode": mode, "shouldIgnore": False, "oid": oid}

        return {"files": [plan(file["path"]) for file in json.loads(self.body)["files"]]}

    def batch(self, name):
        self.repo(name, write=True)
        objects = json.loads(self.body)["objects"]
        for upload in objects:
            if upload["oid"] not in self.server.large_files:
                upload["actions"] = {
                    "upload": {"href": f"{self.server.url}/storage/{upload['oid']}"}
                }
        return {"transfer": "basic", "objects": objects}

    def store(self, oid):
        if sha256(self.body) != oid:
            raise Refusal(400, "BadDigest")
        self.server.large_files[oid] = self.body
        return {}

    def commit(self, name):
        repo = self.repo(name, write=True)
        files = dict(repo.files)
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.server.large_files[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        commit = repo.commit(files)
        return {"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"}

    def settings(self, name):
        self.repo(name, write=True).private = json.loads(self.body)["visibility"] == "private"
        return {}

    def tree(self, name, revision):
        repo = self.repo(name)
        files = repo.commits[repo.resolve(revision)]
        return [
            {"type": "file", "path": path, "size": len(content), "oid": blob_id(content)}
            for path, content in files.items()
        ]

    def info(self, name, revision):
        repo = self.repo(name)
        files = repo.commits[commit := repo.resolve(revision)]
        return {
            "id": name,
            "sha": commit,
            "private": repo.private,
            "library_name": metadata(files.get("README.md", b"").decode()).get("library_name"),
            "siblings": [{"rfilename": path} for path in files],
        }

    def download(self, name, revision, path):
        repo = self.repo(name)
        if repo.gated and not self.owns(name):
            raise Refusal(403 if self.user else 401, "GatedRepo")
        files = repo.commits[commit := repo.resolve(revision)]
        if path not in files:
            raise Refusal(404, "EntryNotFound")
        self.extra = {"X-Repo-Commit": commit, "ETag": f'"{blob_id(files[path])}"'}
        return files[path]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def blob_id(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
