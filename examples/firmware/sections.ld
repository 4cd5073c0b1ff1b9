SECTIONS {
  .text : { KEEP(*(.boot)) *(.text .text.* .rodata .rodata.* .srodata .srodata.*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : ALIGN(4) { data_start = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  .bss : ALIGN(4) { bss_start = .; *(.bss .bss.* .sbss .sbss.*) . = ALIGN(4); bss_end = .; } > RAM
  /DISCARD/ : { *(.eh_frame) }
  data_image = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
