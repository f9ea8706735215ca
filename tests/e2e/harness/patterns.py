"""Decorators that give a test its patterns."""

import functools
import re
import textwrap


def document(text, name, version="1.0.0"):
    """Completes a pattern. Name and version go last, so that its lines keep their numbers."""
    text = textwrap.dedent(text).strip("\n") + "\n"
    return text if _declared_name(text) else f"{text}name: {name}\nversion: {version}\n"


def _declared_name(text):
    match = re.search(r"^name: (\S+)$", text, re.MULTILINE)
    return match and match[1]


def given(text, /, **others):
    """Gives a test its pattern, and by name any others that it needs."""

    def decorate(test):
        own = document(text, test.__name__)
        test.pattern = _declared_name(own)
        test.patterns = {test.pattern: own} | {name: document(other, name) for name, other in others.items()}
        return test

    return decorate


def table(template, rows):
    """Runs a test for each of {label: (text, *arguments)}; the text replaces %s in the pattern."""

    def decorate(test):
        names = {label: f"{test.__name__}-{index}" for index, label in enumerate(rows)}

        @functools.wraps(test)
        def each_row(self):
            for label, (_, *arguments) in rows.items():
                with self.row(label):
                    self.pattern = names[label]
                    test(self, *arguments)

        each_row.patterns = {
            name: document(textwrap.dedent(template).replace("%s", textwrap.dedent(rows[label][0])), name)
            for label, name in names.items()
        }
        return each_row

    return decorate
