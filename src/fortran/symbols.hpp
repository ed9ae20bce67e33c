#pragma once

// Exports `function` under another name, which may be one that mpi.h defines as a macro.
#define WEFT_ALIAS(function, symbol) \
  [[gnu::weak, gnu::alias(#function)]] decltype(function) alias_##symbol __asm__(#symbol)
