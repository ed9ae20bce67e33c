// Executes the program a second time, for settings that the loader or this module reads only at the start.
#pragma once

namespace weft::redirect {

// If the loader was itself run as the program, it has no base address, and its arguments are gone.
bool can_restart();

// Call this only before the program has started. `setting` replaces the variable that starts with `prefix`,
// such as "PATH=". Returns only on failure.
void restart_with_setting(const char* prefix, const char* setting);

}  // namespace weft::redirect
