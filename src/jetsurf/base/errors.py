"""The errors that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class JetsurfError(ValueError):
    """A fault that the user can mend. The message names the cause."""


class DivergenceError(JetsurfError):
    """Training stopped because the loss blew up."""


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Name the file in any error from the block. Parsers raise all kinds of errors on damaged bytes."""
    try:
        yield
    except JetsurfError as error:
        raise JetsurfError(f"{name}: {error}") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise JetsurfError(f"{name}: {error.strerror or 'no such file'}") from error
    except Exception as error:
        detail = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise JetsurfError(f"{name}: the file is damaged or not in the expected format ({detail})") from error


def check_format(found: object, supported: int) -> None:
    """Refuse something stored by a later release."""
    if not isinstance(found, int) or found < 1:
        raise JetsurfError(f"its format version is {found!r}, which no jetsurf writes")
    if found > supported:
        raise JetsurfError(
            f"it has format {found}, from a newer jetsurf; this one reads up to {supported}. Upgrade jetsurf"
        )
