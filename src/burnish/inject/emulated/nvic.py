"""Cortex-M's system control space: the interrupt controller (NVIC), SysTick and the cycle counter, as in Armv7-M."""

from dataclasses import dataclass, field, replace

from burnish.inject.emulated.ending import ProgramCrashed
from burnish.inject.emulated.processor import NEVER

NMI, SVCALL, PENDSV, SYSTICK, FIRST_IRQ = 2, 11, 14, 15, 16
#: The priority of thread mode, below that of any exception.
THREAD_PRIORITY = 256

PRIVATE_BUS = range(0xE000_1000, 0xE010_0000)
CYCCNT = 0xE000_1004
SYST_CSR, SYST_RVR, SYST_CVR = 0xE000_E010, 0xE000_E014, 0xE000_E018
ISER, ICER, ISPR, ICPR, IABR, IPR = 0xE000_E100, 0xE000_E180, 0xE000_E200, 0xE000_E280, 0xE000_E300, 0xE000_E400
ICSR, VTOR, AIRCR, SHPR, STIR = 0xE000_ED04, 0xE000_ED08, 0xE000_ED0C, 0xE000_ED18, 0xE000_EF00
CPUID, CCR = 0xE000_ED00, 0xE000_ED14

_ENABLE, _TICKINT, _COUNTFLAG = 1, 2, 1 << 16
_VECTKEY, _SYSRESETREQ = 0x05FA, 4
#: For an exception, the bits of ICSR that make it pending and that clear it.
_ICSR_BITS = {NMI: (1 << 31, 0), PENDSV: (1 << 28, 1 << 27), SYSTICK: (1 << 26, 1 << 25)}
_WORD = 0xFFFF_FFFF


@dataclass
class SystemControl:
    #: The registers that only hold what was written, by address.
    words: dict[int, int] = field(default_factory=dict)
    #: Sets of exceptions, with a bit for each number.
    enabled: int = (1 << FIRST_IRQ) - 1
    pending: int = 0
    active: int = 0
    #: The exception being handled.
    current: int = 0
    #: The clock's value when SysTick next reaches zero. While it is stopped, its own value is in `words`.
    tick_due: int = NEVER
    cycle_origin: int = 0
    #: The clock's value up to which periodic interrupts have been made pending.
    seen: int = 0

    def copy(self) -> "SystemControl":
        return replace(self, words=dict(self.words))

    def advance(self, clock: int) -> None:
        if clock < self.tick_due:
            return
        self.words[SYST_CSR] |= _COUNTFLAG
        if self.words[SYST_CSR] & _TICKINT:
            self.pending |= 1 << SYSTICK
        reload = self.words.get(SYST_RVR, 0)
        self.tick_due = clock + reload + 1 - (clock - self.tick_due) % (reload + 1) if reload else NEVER

    def next_tick(self) -> int:
        return self.tick_due if self.words.get(SYST_CSR, 0) & _TICKINT else NEVER

    def priority(self, number: int) -> int:
        if number == NMI:
            return -2
        address = IPR + number - FIRST_IRQ if number >= FIRST_IRQ else SHPR + number - 4
        return self.words.get(address & ~3, 0) >> 8 * (address % 4) & 0xFF

    def group(self, priority: int) -> int:
        """The part of a priority that decides preemption."""
        return priority & -2 << (self.words.get(AIRCR, 0) >> 8 & 7) if priority > 0 else priority

    def active_priority(self) -> int:
        return min((self.group(self.priority(each)) for each in _members(self.active)), default=THREAD_PRIORITY)

    def most_urgent(self) -> int:
        """The pending exception that would be taken first, or 0."""
        return min(_members(self.pending & self.enabled), key=self.priority, default=0)

    def read(self, address: int, clock: int) -> int:
        self.advance(clock)
        word = self.words.get(address, 0)
        if address == SYST_CSR:
            self.words[SYST_CSR] = word & ~_COUNTFLAG
        elif address == SYST_CVR and self.tick_due != NEVER:
            due = self.tick_due - clock
            return due if due != self.words.get(SYST_RVR, 0) + 1 else 0
        elif address == CYCCNT:
            return clock - self.cycle_origin & _WORD
        elif address == ICSR:
            flags = sum(bit for number, (bit, _) in _ICSR_BITS.items() if self.pending >> number & 1)
            return flags | self.most_urgent() << 12 | self.current
        elif ISER <= address < IABR + 0x80:
            members = self.enabled if address < ISPR else self.pending if address < IABR else self.active
            return members >> _first_in_word(address) & _WORD
        return word

    def write(self, address: int, word: int, clock: int) -> None:
        self.advance(clock)
        if address in (SYST_CSR, SYST_RVR, SYST_CVR):
            self._write_systick(address, word, clock)
        elif address == CYCCNT:
            self.cycle_origin = clock - word
        elif address == ICSR:
            for number, (set_bit, clear_bit) in _ICSR_BITS.items():
                self.pending &= ~(bool(word & clear_bit) << number)
                self.pending |= bool(word & set_bit) << number
        elif address == STIR:
            self.pending |= 1 << FIRST_IRQ + (word & 0x1FF)
        elif address == AIRCR:
            if word >> 16 == _VECTKEY and word & _SYSRESETREQ:
                raise ProgramCrashed("resets the system")
            if word >> 16 == _VECTKEY:
                self.words[AIRCR] = word & 0x700
        elif ISER <= address < ISPR:
            members = word << _first_in_word(address)
            self.enabled = self.enabled | members if address < ICER else self.enabled & ~members
        elif ISPR <= address < IABR:
            members = word << _first_in_word(address)
            self.pending = self.pending | members if address < ICPR else self.pending & ~members
        elif address != CPUID:
            self.words[address] = word

    def _write_systick(self, address: int, word: int, clock: int) -> None:
        value, control = self.read(SYST_CVR, clock), self.words.get(SYST_CSR, 0)
        if address == SYST_CSR:
            control = control & _COUNTFLAG | word & 7
        elif address == SYST_RVR:
            self.words[SYST_RVR] = word & 0xFF_FFFF
        else:
            value, control = 0, control & ~_COUNTFLAG
        reload = self.words.get(SYST_RVR, 0)
        runs = control & _ENABLE and (value or reload)
        self.words[SYST_CSR], self.words[SYST_CVR] = control, 0 if runs else value
        self.tick_due = clock + (value or reload + 1) if runs else NEVER


def _first_in_word(address: int) -> int:
    """The exception that bit 0 stands for, in a word of one of the NVIC's bit sets."""
    return FIRST_IRQ + 8 * (address % 0x80)


def _members(bits: int) -> list[int]:
    return [number for number in range(bits.bit_length()) if bits >> number & 1]
