"""Every edit to one function."""

from workers.fixing.edits.expressions import expression_edits
from workers.fixing.edits.function import Edit, Function
from workers.fixing.edits.names import Donors, name_edits
from workers.fixing.edits.statements import statement_edits


def edits_of(function: Function, donors: Donors, evidence: str = "") -> list[Edit]:
    """The likeliest first. Many will not compile, and it is for the tests to say so."""
    found = [
        *statement_edits(function),
        *expression_edits(function),
        *name_edits(function, donors, evidence),
    ]
    changing = (one for one in found if function.source[one.start : one.end] != one.text.encode())
    return sorted(changing, key=lambda one: -one.likelihood)
