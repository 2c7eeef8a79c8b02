/* Arm's MPS2 board with the AN385 image, as QEMU emulates it. */
MEMORY {
    CODE (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(board_reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > CODE
    .data : { board_data = .; *(.data*) board_data_end = .; } > RAM AT > CODE
    .bss (NOLOAD) : { board_bss = .; *(.bss*) *(COMMON) board_bss_end = .; } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}

board_data_image = LOADADDR(.data);
board_stack_top = ORIGIN(RAM) + LENGTH(RAM);
