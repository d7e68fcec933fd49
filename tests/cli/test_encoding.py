"""Output that is redirected on Windows has an encoding without Greek letters."""

import io
import sys

import numpy as np
import pytest

from jetsurf.cli import app, main


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_results_errors_and_help_are_utf_8_whatever_the_locale(encoding, tmp_path, monkeypatch):
    def printed(*arguments, code=0):
        output = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        monkeypatch.setattr(sys, "stderr" if code else "stdout", output)
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        assert ended.value.code == code
        return output.buffer.getvalue().decode()

    np.savez(tmp_path / "Δη.npz", label=np.arange(200) % 2, score=np.arange(200))
    result = printed("roc", tmp_path / "Δη.npz")
    assert "Δη" in result
    assert "±" in result
    assert "Δφ.npz" in printed("roc", tmp_path / "Δφ.npz", code=1)
    for command in app.registered_commands:
        assert "Usage" in printed(command.callback.__name__, "--help")
