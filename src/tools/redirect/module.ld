/* Puts the module's symbol table in its writable page, for hide_module_symbol. It needs GNU ld. */
SECTIONS { .dynsym : { *(.dynsym) } } INSERT BEFORE .data;
