"""A rule is found by its whole pattern, whatever letters that pattern starts with."""

import pytest

from spv2llvm.mapping.opencl.rules import Rules


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("abc?", "ab"),
        ("abc*d", "abd"),
        ("abc{0,2}d", "abd"),
        ("a?b", "b"),
        ("ab(c|d)|ef", "ef"),
        ("(x(y|z))?ab", "ab"),
        ("ab|[cd]e", "de"),
        (r"\w+b", "ab"),
    ],
)
def test_a_name_that_matches_is_found(pattern, name):
    rules = Rules()
    rules.add("other", pattern)("the rule")
    assert rules.find(name)[0] == "the rule"
    assert rules.find(name + "!") is None
