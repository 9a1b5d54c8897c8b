"""Reading a verdict out of a reviewer's own words."""

import re

_CLAUSE_END = re.compile(r"[.;:!?](?:\s|$)|\n|\b(?:but|however|except)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:no|not|none|nothing|never|neither|without|cannot)\b|n['’]t\b", re.I)
_REFUSAL = re.compile(
    r"(?:(?<!does )\bnot|(?<!does)n['’]t|\bnever|\bunsafe|\bbefore) "
    r"(?:yet |be |been |safe |ready |ok |fit )*"
    r"(?:to |for )?(?:be )?(?:merg|ship|approv)|\bverdict\W+(?:fail|reject|block|faulty|unsafe)",
    re.IGNORECASE,
)
_REJECTION = re.compile(
    r"\brequest\w* changes|\bchanges (?:are )?(?:requested|required)|\bneeds (?:changes|work)"
    r"|\b(?:must|has to) be fixed|^\W*(?:reject(?:ed)?|block(?:ed|er|ing)?|faulty|unsafe)\W*$",
    re.IGNORECASE,
)
_FAULT = re.compile(
    r"\b(?:bugs?|breaks|broken|crash(?:es)?|faulty|incorrect|wrong|regression|vulnerab\w+|injection"
    r"|data loss|leaks?|deadlocks?|race condition|insecure|critical)\b(?![ -](?:fix|free|test))",
    re.IGNORECASE,
)
_MENDING = re.compile(r"\b(?:fix|prevent|avoid|resolv|guard|correct(?:s|ed)|address)", re.I)
_ALL_CLEAR = re.compile(
    r"\bno (?:\w+ ){0,2}(?:problem|issue|bug|finding|fault)s?\b|\bthere (?:is|are) none\b"
    r"|\b(?:looks|is) (?:good|fine|correct|sound)\b|\blgtm\b|\bverdict\W+pass|^\W*none\W*$",
    re.IGNORECASE,
)
_WITHDRAWN = re.compile(r"(?<!not )\bwithdrawn?\b", re.IGNORECASE)
_NAMES_A_LINE = re.compile(r"\.\w+:\d|\blines? \d", re.IGNORECASE)
_RULING = re.compile(
    r"(?:^|[.!?:] |\b(?:verdict|conclusion|answer|so|therefore|thus|hence)\b"
    r"|\b(?:claim|finding|it|this) is (?:therefore |thus |plainly |clearly )?|(?=(?-i:REFUTED)))"
    r"[^\w\n]*(refuted)\b(?![*_\s]*\?)[*_:.\s-]*",
    re.IGNORECASE | re.MULTILINE,
)
_DOUBT = re.compile(r"\b(?:if|whether|unless|would|could)\b", re.IGNORECASE)
_UPHELD = re.compile(r"CONFIRMED|(?i:(?:^|[.!?:] |claim is )\W*confirmed\b|claim (?:stands|holds))")


def refuses(answer: str) -> bool:
    """Whether it says plainly that the change must not go in."""
    return any(_affirms(answer, one) for one in (_REFUSAL, _REJECTION))


def complains(answer: str) -> bool:
    """Whether it speaks of a fault that the change has, and nowhere gives the all-clear."""
    return refuses(answer) or (_affirms(answer, _FAULT, _MENDING) and not clears(answer))


def may_complain(answer: str) -> bool:
    return complains(answer) or bool(_NAMES_A_LINE.search(answer))


def clears(answer: str) -> bool:
    return not refuses(answer) and (bool(_ALL_CLEAR.search(answer)) or withdraws(answer))


def withdraws(answer: str) -> bool:
    return bool(_WITHDRAWN.search(answer)) and not refuses(answer)


def refutation(answer: str) -> str | None:
    """The reason, if the last ruling is a refutation. A model may reason before it rules."""
    for ruling in reversed(list(_RULING.finditer(answer))):
        lead = _CLAUSE_END.split(answer[: ruling.start(1)])[-1]
        if _UPHELD.search(answer[ruling.start(1) :]) or _NEGATION.search(lead[-24:]):
            return None
        if not _DOUBT.search(lead):
            stop = ruling.end() if lead.strip("*_# ") else ruling.start(1)
            before = answer[:stop].strip("*_# \n").rpartition("\n")[2]
            return answer[ruling.end() :].strip() or before or "No reason was given."
    return None


def _affirms(answer: str, words: re.Pattern[str], *excuses: re.Pattern[str]) -> bool:
    """Whether a clause has these words, with no denial ahead of them."""
    for clause in _CLAUSE_END.split(re.sub(r"(?i)\bverdict\W+", "verdict ", answer)):
        if found := words.search(clause):
            lead = clause[: found.start()]
            if not any(one.search(lead) for one in (_NEGATION, *excuses)):
                return True
    return False
