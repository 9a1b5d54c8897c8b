import sys

from orchestrator.cli.flags import NO_FLAGS, WorkspaceFlags
from orchestrator.cli.piped_text import TextOrHyphen, given_text


def locate(
    text: TextOrHyphen,
    /,
    *more: str,
    limit: int = 10,
    flags: WorkspaceFlags = NO_FLAGS,
) -> int:
    """Rank the files and symbols that fit a question or a bug report, with no model.

    Args:
        text: The question or report. `-` reads it from standard input.
        more: Further words of it.
        limit: How many files to list: 10 by default, 50 at most.
    """
    from orchestrator.config.loading import load_settings
    from orchestrator.displays.lines import PlainLines
    from orchestrator.displays.output import print_error, print_json
    from orchestrator.displays.safe_text import printable
    from policies.errors import UsageError
    from workers.index.excerpts import as_data, summarise
    from workers.index.ranking import MAX_HITS, rank
    from workers.toolkit.context import ToolContext, Tree

    if not 1 <= limit <= MAX_HITS:
        raise UsageError(f"--limit takes a number from 1 to {MAX_HITS}.")
    settings = load_settings(flags.settings())
    for notice in settings.notices:
        print_error(notice)
    query = _query(text, more)
    tree, options = Tree.at(settings.workspace), settings.tool_options
    context = ToolContext(tree, settings.home, options=options, emit=PlainLines())
    ranking = rank(context, query, limit)
    if flags.json:
        print_json({"run": None, "status": "done", **as_data(ranking)})
    elif ranking.hits:
        print(printable(summarise(ranking, sys.maxsize, indent="  ").text))
    else:
        print_error("Nothing matches.")
    return 0


def _query(text: str, more: tuple[str, ...]) -> str:
    from orchestrator.displays.output import print_error
    from policies.errors import UsageError
    from workers.index.query import MAX_QUERY_CHARS

    query = given_text(" ".join((text, *more)), MAX_QUERY_CHARS)
    if not query.strip():
        raise UsageError("The text is empty. Give a question or a bug report.")
    if len(query) > MAX_QUERY_CHARS:
        print_error(f"Only the first {MAX_QUERY_CHARS:,} characters are used.")
    return query
