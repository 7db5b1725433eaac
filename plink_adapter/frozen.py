"""``@frozen``, which is ``@dataclass(frozen=True)`` at a quarter of the start-up time.

`dataclasses` compiles six methods for each class in every run, which for ours came to an eighth of a small
job. Here it compiles ``__init__`` alone, and the classes share the others.
"""

from dataclasses import FrozenInstanceError, dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeVar

Class = TypeVar("Class", bound=type)


class _Shared:
    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__:
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        self.__dict__[name] = value

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")

    def __eq__(self, other: object) -> bool:
        return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(_compared(self))

    def __repr__(self: Any) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"


def _compared(value: Any) -> tuple[Any, ...]:
    return tuple(getattr(value, each.name) for each in fields(value) if each.compare)


if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    @dataclass_transform(frozen_default=True, field_specifiers=(field,))
    def frozen(cls: Class) -> Class: ...

else:

    def frozen(cls: Class) -> Class:
        for name in ("__setattr__", "__delattr__", "__eq__", "__hash__", "__repr__"):
            if name not in vars(cls):
                setattr(cls, name, vars(_Shared)[name])
        return dataclass(cls, eq=False, repr=False)
