"""The ways in which a run of firmware ends. Each message completes "the program ..."."""


class FirmwareEnding(Exception):
    pass


class Finished(FirmwareEnding):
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


class Detected(FirmwareEnding):
    """Hardened code calls its fault handler."""


class ProgramCrashed(FirmwareEnding):
    """The processor would take a fault exception, or the program aborts."""


class Hung(FirmwareEnding):
    """It has passed a limit on its work."""
