"""A GitLab on loopback. It serves a real repository's merge request and enforces the real rules.

The rules are from GitLab's lib/api/discussions.rb, its entities and app/models/diff_note.rb.
"""

import base64
import re
import subprocess
from datetime import UTC, datetime
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.github import FakeGitHub, Refusal
from tests.support.workspace import git

TOKEN = "glpat-loopback0123456789"
PROJECT = "/api/v4/projects/acme%2Fweb%2Fshop"
BOT, DEVELOPER, REPORTER, STRANGER = 1, 2, 3, 4


class FakeGitLab(FakeGitHub):
    """Merge request 7 merges `feature` into `main`. The server and the paging are GitHub's."""

    def __init__(self, repository):
        super().__init__(repository)
        self.discussions, self.commands = [], []
        self.api = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {
            "GITLAB_URL": self.api,
            "GITLAB_PROJECT": "acme/web/shop",
            "GITLAB_TOKEN": TOKEN,
        }

    def notes(self, resolvable):
        openings = (one["notes"][0] for one in self.discussions)
        return [one for one in openings if one["resolvable"] == resolvable]

    def discuss(self, body, author=BOT, **fields):
        note = {"id": next(self._ids), "body": body, "author": {"id": author}, "system": False}
        note |= {"resolvable": False, "created_at": _now(), **fields}
        self.discussions.append({"id": f"{note['id']:040x}", "notes": [note]})
        return self.discussions[-1]

    def resolve(self, note, user, by_push=False):
        note |= {"resolved": True, "resolved_by": {"id": user}, "resolved_at": _now()}
        [notes] = [one["notes"] for one in self.discussions if one["notes"][0] is note]
        outdated = "changed this line in version 2 of the diff"
        notes[1:] = [{"body": outdated, "system": True, "created_at": _now()}] * by_push

    def refs(self):
        base = git(self.repository, "merge-base", "main", "feature")
        start, head = git(self.repository, "rev-parse", "main", "feature").split()
        return {"base_sha": base, "start_sha": start, "head_sha": head}

    def answer(self, method, url, headers, body):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        self.requests.append((method, path))
        for fault in [one for one in self.faults if one[0] == method][:1]:
            self.faults.remove(fault)
            raise fault[1]
        if headers.get("PRIVATE-TOKEN") != TOKEN:
            raise Refusal(401, "401 Unauthorized")
        if self.read_only and method != "GET":
            raise Refusal(403, "insufficient_scope")
        route = path.removeprefix(PROJECT).removeprefix("/")
        found = self._read(route, query) if method == "GET" else self._write(method, route, body)
        status, found, more = (
            self._page(path, query, found) if isinstance(found, list) else (200, found, {})
        )
        return status + (method == "POST"), found, more | {"Content-Type": "application/json"}

    def _read(self, route, query):
        members = {DEVELOPER: 30, REPORTER: 20}
        known = {
            "": {"default_branch": "main"},
            "api/v4/user": {"id": BOT, "username": "project_1_bot"},
            "issues/3": {"title": "Totals are wrong", "description": None},
            "merge_requests": self.pulls,
            "merge_requests/7/discussions": self.discussions,
            **{f"members/all/{user}": {"access_level": level} for user, level in members.items()},
        }
        if route in known:
            return known[route]
        refs = self.refs()
        if route == "merge_requests/7":
            about = {"title": self.title, "description": self.description, "target_branch": "main"}
            count = str(len(self._files()))
            return about | {"sha": refs["head_sha"], "diff_refs": refs, "changes_count": count}
        if route == "merge_requests/7/versions":
            return [{name.replace("_", "_commit_"): sha for name, sha in refs.items()}]
        if route == "merge_requests/7/diffs":
            return [_as_diff(file) for file in self._files()]
        if file := re.fullmatch("repository/files/([^/]+)", route):
            name = f"{query['ref']}:{unquote(file[1])}"
            shown = subprocess.run(["git", "show", name], cwd=self.repository, capture_output=True)
            if shown.returncode == 0:
                return {"encoding": "base64", "content": base64.b64encode(shown.stdout).decode()}
        raise Refusal(404, "404 Not found")

    def _write(self, method, route, body):
        text = body.get("body") or body["description"]
        self.commands += re.findall(r"^/(approve|close|merge)(?: |$)", text, re.MULTILINE)
        if (method, route) == ("POST", "merge_requests/7/notes"):
            return self.discuss(text)["notes"][0]
        if (method, route) == ("POST", "merge_requests/7/discussions"):
            if "position" in body:
                self._check(body["position"])
            return self.discuss(
                text, resolvable=True, resolved=False, position=body.get("position")
            )
        for note in self.notes(resolvable=False):
            if (method, route) == ("PUT", f"merge_requests/7/notes/{note['id']}"):
                note["body"] = text
                return note
        if (method, route) == ("POST", "merge_requests"):
            self.pulls.append({"iid": 8, "web_url": f"{self.api}/-/merge_requests/8"})
        elif (method, route) != ("PUT", "merge_requests/8"):
            raise Refusal(404, "404 Not found")
        self.pulls[0] |= body | {"draft": body["title"].startswith("Draft: ")}
        return self.pulls[0]

    def _check(self, position):
        patches = {file["filename"]: file.get("patch", "") for file in self._files()}
        lines, old, new = [], 0, 0
        for row in patches.get(position["new_path"], "").splitlines():
            if header := re.match(r"@@ -(\d+)\S* \+(\d+)", row):
                old, new = map(int, header.groups())
            else:
                lines.append((None if row[:1] == "+" else old, None if row[:1] == "-" else new))
                old, new = old + (row[:1] != "+"), new + (row[:1] != "-")
        complete = self.refs().items() <= position.items() and position.get("old_path")
        if not complete or (position.get("old_line"), position.get("new_line")) not in lines:
            raise Refusal(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')


def _as_diff(file):
    paths = {"old_path": file["filename"], "new_path": file["filename"]}
    fates = {"new_file": file["status"] == "added", "deleted_file": file["status"] == "removed"}
    return {**paths, **fates, "diff": file.get("patch", "")}


def _now():
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
