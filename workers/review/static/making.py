"""Python code that may give its module names, or its package modules, that no statement shows."""

import re

from workers.graph.files import File

# Whoever is handed `__name__` can find the module, and add to it.
_EITHER = r"\b__path__\b|\bdeclare_namespace\b|[(\[,]\s*__name__\s*[,)\]]"
_NAMES = (
    r"""(?<![.\w])__getattr__\b(?!\(\s*(self|cls))|\bglobals\(|\bglobal_enum\b|\bf_globals\b"""
    r"""|\bexec\((?!\w+, )|\bsys\.modules(\[f?['"]|.*__(package|spec)__)"""
    r"|\b(locals|vars)\(\)[.\[]"
    r"|^(?P<own>\w+) *= *(locals|vars)\(\)(?=(?s:.*)\b(?P=own)(\[.*\] *=|\.update|[,)]))"
)
_MODULES = r"\bsys\.modules(\[.*\] *=|\.(setdefault|update))|\bmeta_path\b"
_ONLY_NAMED = re.compile(rb"(ogger|Flask|Blueprint|Celery|get_tracer|get_meter)(\([^()]*)?$")


def makes_names(file: File) -> bool:
    return _has_code(file, f"{_NAMES}|{_EITHER}")


def makes_modules(file: File) -> bool:
    return _has_code(file, f"{_MODULES}|{_EITHER}")


def _has_code(file: File, pattern: str) -> bool:
    source = file.text.encode(errors="replace")
    for found in re.finditer(pattern.encode(), source, re.MULTILINE):
        start = found.start()
        node = file.root.descendant_for_byte_range(start, start + 1)
        is_prose = node is not None and node.type in ("comment", "string_content")
        if not (is_prose or _ONLY_NAMED.search(source, max(0, start - 100), start)):
            return True
    return False
