// The C library buffers a redirected stdout in blocks, which are lost when a rank crashes or is killed
// because another rank failed. Line buffering prevents that under every launcher, with no signal handler.
// Unlike a pseudo-terminal, it leaves isatty false and large writes at the speed of a pipe.
#pragma once

namespace weft {

// Makes stdout line-buffered, unless the program has made it unbuffered or supplied a buffer.
void line_buffer_stdout();

}  // namespace weft
