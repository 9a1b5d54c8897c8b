"""A GitHub on loopback. It serves a real repository's pull request and enforces the real rules."""

import base64
import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.workspace import git

TOKEN = "ghs_loopback0123456789"
NAME = "acme/shop"
BOT = "github-actions[bot]"


class Refusal(Exception):
    def __init__(self, status, message, errors=(), headers=None):
        self.answer = status, {"message": message, "errors": list(errors)}, headers or {}


class FakeGitHub:
    """Pull request 7 merges `feature` into `main`. The API lies under /api/v3, as on Enterprise."""

    def __init__(self, repository=None):
        self.repository = repository
        self.title, self.description = "Speed up totals", "Fewer passes over the cart."
        self.reviews, self.comments, self.issues, self.pulls = [], [], [], []
        self.issue_comments, self.requests = [], []
        self.resolved = {}  # A comment's id, and who resolved its thread.
        self.permissions = {"maintainer": "write", "outsider": "read"}
        self.authorizations = []
        self.read_only = False
        self.context_lines = 3
        self.max_listed_files = 3_000
        self.faults = []  # (method, Refusal): each answers the next request of that method.
        self._ids = count(100)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.forge = self
        self.api = f"http://127.0.0.1:{self._server.server_port}/api/v3"
        self.environment = {
            "GITHUB_API_URL": self.api,
            "GITHUB_REPOSITORY": NAME,
            "GITHUB_TOKEN": TOKEN,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def throttle(self, method, status=403, headers=None):
        message = "You have exceeded a secondary rate limit."
        self.faults.append((method, Refusal(status, message, (), headers or {"retry-after": "0"})))

    def writes(self):
        return [one for one in self.requests if one[0] != "GET" and one[1] != "/api/graphql"]

    def add(self, rows, author=BOT, **fields):
        number = next(self._ids)
        rows.append({"id": number, "node_id": f"N{number}", "user": {"login": author}, **fields})
        return rows[-1]

    def pull(self):
        return {
            "number": 7,
            "title": self.title,
            "body": self.description,
            "base": {"ref": "main", "sha": git(self.repository, "rev-parse", "main")},
            "head": {"ref": "feature", "sha": git(self.repository, "rev-parse", "feature")},
            "changed_files": len(self._diff("--name-only").splitlines()),
        }

    def answer(self, method, url, headers, body):
        path, query = unquote(urlsplit(url).path), dict(parse_qsl(urlsplit(url).query))
        self.requests.append((method, path))
        self.authorizations += headers.get_all("Authorization", [])
        for fault in self.faults:
            if fault[0] == method and path != "/api/graphql":
                self.faults.remove(fault)
                raise fault[1]
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refusal(401, "Bad credentials")
        if path == "/api/graphql":
            return 200, {"data": self._graphql(body)}, {}
        if path == "/api/v3/user" or (self.read_only and method != "GET"):
            raise Refusal(403, "Resource not accessible by integration")
        route = path.removeprefix(f"/api/v3/repos/{NAME}").strip("/")
        if method != "GET":
            return 200, self._write(method, route, body), {}
        found = self._read(route, query, headers.get("Accept", ""))
        return self._page(path, query, found) if isinstance(found, list) else (200, found, {})

    def _read(self, route, query, accept):
        state = query.get("state", "open")
        listings = {
            "pulls/7/reviews": self.reviews,
            "pulls/7/comments": self.comments,
            "issues/7/comments": self.issue_comments,
            "issues": [one for one in self.issues if state in (one["state"], "all")],
            "pulls": [one for one in self.pulls if state in (one["state"], "all")],
        }
        if route in listings:
            return listings[route]
        if route == "":
            return {"full_name": NAME, "default_branch": "main", "private": True}
        for issue in self.issues:
            if route == f"issues/{issue['number']}":
                return issue
        if route == "branches/main":
            return {"name": "main"}
        if route == "issues/7":
            return {"number": 7, "title": self.title, "body": self.description, "pull_request": {}}
        if route == "pulls/7":
            return self._whole_diff() if "diff" in accept else self.pull()
        if route == "pulls/7/files":
            return self._files()[: self.max_listed_files]
        if (user := re.fullmatch("collaborators/(.+)/permission", route)) and (
            user[1] in self.permissions
        ):
            return {"permission": self.permissions[user[1]]}
        if route.startswith("contents/"):
            name = f"{query['ref']}:{route.removeprefix('contents/')}"
            shown = subprocess.run(["git", "show", name], cwd=self.repository, capture_output=True)
            if shown.returncode == 0:
                return {"encoding": "base64", "content": base64.encodebytes(shown.stdout).decode()}
        raise Refusal(404, "Not Found")

    def _write(self, method, route, body):
        if any(len(one.get("body") or "") > 65_536 for one in (body, *body.get("comments", ()))):
            raise Refusal(422, "Validation Failed", ["Body is too long"])
        if (method, route) == ("POST", "pulls/7/reviews"):
            return self._review(body)
        if (method, route) == ("POST", "pulls/7/comments"):
            changed = [file["filename"] for file in self._files()]
            if body.get("subject_type") != "file" or body["path"] not in changed:
                raise Refusal(422, "Validation Failed", ["Path could not be resolved"])
            return self.add(self.comments, **body)
        if method == "POST" and route in ("issues", "pulls"):
            if route == "pulls" and any(one["head"]["ref"] == body["head"] for one in self.pulls):
                raise Refusal(422, "Validation Failed", [{"message": "A pull request exists"}])
            ends = {end: {"ref": body[end]} for end in ("head", "base") if end in body}
            made = self.add(getattr(self, route), state="open", **body | ends)
            made |= {"number": made["id"], "html_url": f"{self.api}/{route}/{made['id']}"}
            return made
        for pull in self.pulls:
            if (method, route) == ("PATCH", f"pulls/{pull['number']}"):
                pull.update({key: body[key] for key in ("title", "body")})
                return pull
        for review in self.reviews:
            if (method, route) == ("PUT", f"pulls/7/reviews/{review['id']}"):
                review["body"] = body["body"]
                return review
        raise Refusal(404, "Not Found")

    def _review(self, body):
        if body.get("event") != "COMMENT" or not body.get("body"):
            raise Refusal(422, "Unprocessable Entity", ["A submitted review needs a body"])
        patches = {file["filename"]: file.get("patch", "") for file in self._files()}
        for comment in body["comments"]:
            side = "-" if comment["side"] == "LEFT" else r"\+"
            hunks = re.findall(
                rf"^@@[^@]*?{side}(\d+)(?:,(\d+))?", patches.get(comment["path"], ""), re.M
            )
            first, last = comment.get("start_line", comment["line"]), comment["line"]
            if not any(int(at) <= first <= last < int(at) + int(size or 1) for at, size in hunks):
                raise Refusal(422, "Unprocessable Entity", ["Line could not be resolved"])
        review = self.add(self.reviews, body=body["body"], commit_id=body["commit_id"])
        for comment in body["comments"]:
            self.add(self.comments, pull_request_review_id=review["id"], **comment)
        return review

    def _graphql(self, body):
        if "viewer" in body["query"]:
            return {"viewer": {"login": BOT}}
        if body["query"].startswith("mutation"):
            [pull] = [one for one in self.pulls if one["node_id"] == body["variables"]["id"]]
            pull["draft"] = "convertPullRequestToDraft" in body["query"]
            return {}
        start = int(body["variables"]["after"] or 0)
        nodes = [
            {
                "isResolved": one["id"] in self.resolved,
                "resolvedBy": (who := self.resolved.get(one["id"])) and {"login": who},
                "comments": {"nodes": [{"id": one["node_id"]}]},
            }
            for one in self.comments[start : start + 100]
        ]
        info = {"hasNextPage": start + 100 < len(self.comments), "endCursor": str(start + 100)}
        threads = {"reviewThreads": {"pageInfo": info, "nodes": nodes}}
        return {"repository": {"pullRequest": threads}}

    def _page(self, path, query, rows):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = (
            f"{self.api.removesuffix('/api/v3')}{path}?{urlencode(query | {'page': page + 1})}"
        )
        links = {"Link": f'<{following}>; rel="next"'} if page * size < len(rows) else {}
        return 200, rows[(page - 1) * size : page * size], links

    def _diff(self, *options):
        return git(self.repository, "diff", f"-U{self.context_lines}", *options, "main...feature")

    def _whole_diff(self):
        diff = self._diff() + "\n"
        if diff.count("\n") > 20_000 or self.pull()["changed_files"] > 300:
            raise Refusal(406, "Sorry, the diff exceeded the maximum", [{"code": "too_large"}])
        return diff

    def _files(self):
        files = []
        for section in re.split(r"^diff --git .* b/", self._diff(), flags=re.M)[1:]:
            header, at, hunks = section.partition("\n@@")
            added, removed = "\nnew file" in header, "\ndeleted file" in header
            files.append(
                {
                    "filename": header.partition("\n")[0],
                    "status": "added" if added else "removed" if removed else "modified",
                    "changes": len(re.findall("^[+-]", hunks, re.M)),
                }
                | ({"patch": (at + hunks).strip("\n")} if hunks else {})
            )
        return files


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            answer = self.server.forge.answer(self.command, self.path, self.headers, body)
        except Refusal as refusal:
            answer = refusal.answer
        status, content, headers = answer
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = serve

    def log_message(self, *_):
        pass
