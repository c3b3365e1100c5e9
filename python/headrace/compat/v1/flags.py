"""Command-line flags. They are parsed when one is first read, or by `app.run`."""

import sys as _sys
from collections.abc import Callable as _Callable
from collections.abc import Sequence as _Sequence
from typing import Any as _Any

from headrace._core import missing as _missing

_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def _to_bool(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise ValueError(f"expected true or false, got {text!r}")
    return _TRUTH[text.lower()]


class FlagValues:
    def __init__(self) -> None:
        self._parsers: dict[str, _Callable[[str], _Any]] = {}
        self._defaults: dict[str, _Any] = {}
        self._helps: dict[str, str] = {}

    def _define(self, name: str, parse: _Callable[[str], _Any], default: _Any, help: str) -> None:
        if name in self._parsers:
            raise ValueError(f"the flag '{name}' is defined twice")
        self._parsers[name], self._helps[name] = parse, help
        self._defaults[name] = parse(default) if isinstance(default, str) else default

    def _parse(self, argv: _Sequence[str], known_only: bool = True) -> tuple[dict[str, _Any], list[str]]:
        values, rest, words = dict(self._defaults), list(argv[:1]), iter(argv[1:])
        for word in words:
            name, equals, text = word.lstrip("-").partition("=") if word.startswith("-") else ("", "", "")
            if not equals and name not in values and self._parsers.get(name.removeprefix("no")) is _to_bool:
                name, equals, text = name.removeprefix("no"), "=", "false"
            if name not in values:
                if name and not known_only:
                    _sys.exit(f"error: there is no flag {word}")
                rest += words if word == "--" else [word]
                continue
            try:
                text = text if equals else "true" if self._parsers[name] is _to_bool else next(words)
                values[name] = self._parsers[name](text)
            except (StopIteration, ValueError) as error:
                _sys.exit(f"error: --{name}: {str(error) or 'it needs a value'}")
        return values, rest

    def __call__(self, argv: _Sequence[str], known_only: bool = True) -> list[str]:
        """Sets the flags that `argv` names, and returns its other words."""
        values, rest = self._parse(argv, known_only)
        given = {name: value for name, value in values.items() if value is not self._defaults[name]}
        vars(self).update(values | vars(self) | given)
        return rest

    def __getattr__(self, name: str) -> _Any:
        if name.startswith("_") or name not in self._parsers:
            raise AttributeError(f"no flag named '{name}' is defined")
        return vars(self).setdefault(name, self._parse(_sys.argv)[0][name])

    def flag_values_dict(self) -> dict[str, _Any]:
        return {name: getattr(self, name) for name in self._parsers}

    def __str__(self) -> str:
        return "\n".join(
            f"  --{name}: {help} (default: {self._defaults[name]!r})" for name, help in self._helps.items()
        )


FLAGS = FlagValues()


def _definer(parse: _Callable[[str], _Any]) -> _Callable[..., None]:
    return lambda name, default, help: FLAGS._define(name, parse, default, help)


DEFINE_bool = DEFINE_boolean = _definer(_to_bool)
DEFINE_float = _definer(float)
DEFINE_integer = _definer(int)
DEFINE_list = _definer(lambda text: [item.strip() for item in text.split(",") if item])
DEFINE_string = _definer(str)

__getattr__ = _missing.reporter(__name__)
