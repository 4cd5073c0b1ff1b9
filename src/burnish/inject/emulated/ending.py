"""The ways in which a run of firmware ends. Each message completes "the program ..."."""


class RunEnding(Exception):
    pass


class Finished(RunEnding):
    """It exits, or reaches the function that the user named as its end."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @classmethod
    def exit(cls, status: int) -> "Finished":
        return cls(f"exits with status {status}", status)


class Halted(Finished):
    """It waits for an interrupt that cannot come. That is its end if the golden run halts there too, or else a hang."""

    def __init__(self, address: int) -> None:
        super().__init__(f"halts at {address:#x}")
        self.address = address


class Detected(RunEnding):
    """Hardened code calls its fault handler."""


class ProgramCrashed(RunEnding):
    """The processor would take a fault exception, or the program aborts."""


class Hung(RunEnding):
    """It has passed a limit on its work."""
