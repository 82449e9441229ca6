"""End the process when it is told to.

A handler that raises is not enough. Python drops an exception raised in a finaliser or a callback,
and Matplotlib runs many of those, so the command would go on to its end.
"""

import os
import signal
from contextlib import suppress

from rasch_cli.formats.io.outputs import remove_temporary_files

# Whether a progress display is on the terminal.
cursor_hidden = False
_finishing = False


def finishing() -> None:
    """The outputs are about to take their names. To stop now would leave only some of them."""
    global _finishing
    _finishing = True


def _stop(number: int, frame: object) -> None:
    if _finishing:
        return
    remove_temporary_files()
    with suppress(OSError):
        os.write(2, b"\r\x1b[2K\x1b[?25h" * cursor_hidden)
    os._exit(128 + number)


def install() -> None:
    """A signal that the parent has set to be ignored, as nohup does, stays so."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _stop)
