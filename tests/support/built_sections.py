"""A report's sections as data, for tests to read."""

from waco_suite.analysis.speedups import focus_on
from waco_suite.report.document import Table
from waco_suite.report.figures import style
from waco_suite.report.view import View


def built(section, run, kind=Table, **choices):
    (focus,) = focus_on([run], **choices)
    with style():
        return {each.name: each for each in section.blocks(View(**vars(focus))) if isinstance(each, kind)}


def column(table, name, key=""):
    """The values of a column, by the first cell of each row."""
    place = table.header.index(name)
    return {row[0].values.get("", row[0].text): row[place].values.get(key) for row in table.cells}
