"""Every public name has a full numpydoc docstring, real types, and an example that runs."""

import doctest
import inspect
import pydoc
import re

import pytest
from numpydoc.docscrape import NumpyDocString

import sapwood

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (sapwood, sapwood.metrics, sapwood.information)
    for name in module.__all__
}
METHODS = {
    f"{name}.{attribute}": member
    for name, cls in PUBLIC.items()
    if inspect.isclass(cls)
    for attribute, member in inspect.getmembers(cls, inspect.isfunction)
    if not attribute.startswith("_") and member.__module__.startswith("sapwood")
}
# Users get these from Sapwood, and never call them.
NOT_CALLED = {"Evaluation", "Comparison", "SapwoodWarning"}
CALLABLES = {n: o for n, o in (PUBLIC | METHODS).items() if n.split(".")[-1] not in NOT_CALLED}


def arguments(public):
    return [p for p in inspect.signature(public).parameters.values() if p.name != "self"]


@pytest.mark.parametrize("name", CALLABLES)
def test_every_argument_is_described_and_typed(name):
    public = CALLABLES[name]
    docstring = NumpyDocString(inspect.getdoc(public))
    described = {
        each.strip("\\* ")
        for entry in docstring["Parameters"]
        if entry.desc
        for each in entry.name.split(",")
    }
    assert docstring["Summary"]
    assert described == {argument.name for argument in arguments(public)}
    for argument in arguments(public):
        if argument.kind is not argument.VAR_KEYWORD:
            assert str(argument.annotation) not in ("Any", "typing.Any", str(argument.empty))


@pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    failures = []
    outcome = doctest.DocTestRunner().run(example, out=failures.append)
    assert outcome.attempted > 0
    assert not outcome.failed, "".join(failures)


@pytest.mark.parametrize("name", [name for name in PUBLIC if f"{name}.fit" in METHODS])
def test_help_opens_with_an_estimators_signature(name):
    # Newer Pythons give each argument a line. The signature ends at the first empty one.
    opening = re.split(r"\n \| *\n", pydoc.plaintext.document(PUBLIC[name]))[0]
    shown = re.findall(r"(\w+): ", opening)
    assert shown == [argument.name for argument in arguments(PUBLIC[name])]
