# make [BOARD=rv32imac] [boot | measure]
BOARD = cortex-m3
CC = burnish-cc
BURNISH = burnish

TARGET_cortex-m3 = --target=thumbv7m-none-eabi -mcpu=cortex-m3
TARGET_rv32imac = --target=riscv32-unknown-elf -march=rv32imac -mabi=ilp32
QEMU_cortex-m3 = qemu-system-arm -M mps2-an385 -semihosting
QEMU_rv32imac = qemu-system-riscv32 -M virt -bios none

CFLAGS = $(TARGET_$(BOARD)) -O2 -g -Wall -ffreestanding -ffunction-sections -fdata-sections
LDFLAGS = -nostdlib -T $(BOARD).ld -Wl,--gc-sections,-Map=$(@:.elf=.map),--print-memory-usage
SOURCES = main.c reset.c $(BOARD).c
IMAGES = $(BOARD)-plain.elf $(BOARD)-hardened.elf

all: $(IMAGES)

$(BOARD)-hardened.elf: CFLAGS += -fharden=detect
$(IMAGES): $(SOURCES) board.h $(BOARD).ld sections.ld
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES) -o $@

boot: $(BOARD)-hardened.elf
	$(QEMU_$(BOARD)) -display none -monitor none -serial stdio -kernel $<

measure: $(IMAGES)
	$(BURNISH) inject $(IMAGES) --peripherals $(BOARD).peripherals --targets all --trials 5000

clean:
	rm -f *.elf *.map

.PHONY: all boot measure clean
