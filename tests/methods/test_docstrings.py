import dataclasses
import doctest
import re

import pytest

from fewlabel.core.settings import rule_of
from fewlabel.methods.catalog import all_methods


@pytest.mark.parametrize("method", all_methods().values(), ids=all_methods())
def test_help_shows_each_setting_a_reference_and_a_valid_example(method):
    text = method.__doc__
    entries = dict(re.findall(r"^(\w+) : (.*(?:\n    .*)+)", text, re.MULTILINE))
    assert set(entries) == set(method().get_params())
    for spec in dataclasses.fields(method):
        assert f"default={spec.default!r}\n" in entries[spec.name]
        assert rule_of(spec).meaning.lower() in " ".join(entries[spec.name].lower().split())
    assert re.search(r"References\n-+\n.*\(\d{4}\)", text)

    example = doctest.DocTestParser().get_doctest(text, {}, method.name, None, 0)
    assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
    assert type(example.globs["model"].method) is method
    example.globs["model"].method.check()
