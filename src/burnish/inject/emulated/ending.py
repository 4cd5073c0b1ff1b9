"""The ways in which a run of firmware ends. Each message completes "the program ..."."""


class Ending(Exception):
    pass


class Finished(Ending):
    """It exits, or reaches the function that the user named as its end."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @classmethod
    def exit(cls, status: int) -> "Finished":
        return cls(f"exits with status {status}", status)


class Halted(Finished):
    """It waits for an interrupt that cannot come. That is its end if the golden run halts there too, or else a hang."""


class Detected(Ending):
    """Hardened code calls its fault handler."""


class Crashed(Ending):
    """The processor would take a fault exception, or the program aborts."""


class Hung(Ending):
    """It has passed a limit on its work."""
