"""Typed settings whose errors are one line long."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pydantic

from jetsurf.base.errors import JetsurfError

# A list may be given as one value, or as text with commas, which is how --set gives it.
Listed = pydantic.BeforeValidator(
    lambda x: [part.strip(" \"'") for part in x.strip("[] ").split(",")] if isinstance(x, str) else np.ravel(x).tolist()
)


class Settings(pydantic.BaseModel):
    """A field's default is part of the stored formats and never changes; presets hold the tuning."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        check_names(values, cls.model_fields, "setting")
        try:
            return cls.model_validate(dict(values))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            message = first["msg"].removeprefix("Value error, ")
            if first["loc"]:
                name = ".".join(map(str, first["loc"]))
                message = f"setting {name} = {first['input']!r}: {message[0].lower()}{message[1:]}"
            raise JetsurfError(message) from None

    def changed(self) -> dict[str, Any]:
        """What differs from the defaults. Cache keys use it, so that they survive new settings."""
        return self.model_dump(mode="json", exclude_defaults=True)


def check_names(names: Iterable[str], known: Iterable[str], what: str) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
            raise JetsurfError(f"unknown {what} {name!r}; {hint}")


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise JetsurfError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
