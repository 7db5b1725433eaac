"""``@frozen`` against the standard library's frozen dataclass."""

import dataclasses
import pickle
from functools import cached_property

import pytest

from plink_adapter.frozen import frozen


def declare(decorator):
    @decorator
    class Site:
        position: int
        secret: str = dataclasses.field(default="key", repr=False)
        notes: list = dataclasses.field(default_factory=list, compare=False)

        @cached_property
        def after(self):
            return self.position + 1

    return Site


@pytest.mark.parametrize("decorator", [frozen, dataclasses.dataclass(frozen=True)])
def test_it_behaves_as_a_frozen_dataclass(decorator):
    site = declare(decorator)
    one = site(5, notes=["seen"])
    assert one == site(5) != site(5, "other")
    assert one != declare(decorator)(5)
    assert len({one, site(5), site(6)}) == 2
    assert repr(one) == "declare.<locals>.Site(position=5, notes=['seen'])"
    assert (one.after, dataclasses.replace(one, position=7).after) == (6, 8)
    with pytest.raises(dataclasses.FrozenInstanceError):
        one.position = 6
    with pytest.raises(dataclasses.FrozenInstanceError):
        del one.secret


@frozen
class Named:
    name: str

    def __repr__(self):
        return self.name


def test_it_pickles_and_keeps_a_method_of_its_own():
    assert repr(pickle.loads(pickle.dumps(Named("rs1")))) == "rs1"
