// Reports for WEFT_CHECK=1.
#pragma once

#include "base/settings.hpp"
#include "base/text.hpp"

namespace weft {

void print_tolerated_error(fmt::string_view format, fmt::format_args arguments);

// For an erroneous call that the other MPIs accept, and that Weft therefore accepts too. With WEFT_CHECK=1,
// prints the first message of each format to standard error. The message should name the call or argument.
template <class... Arguments>
[[gnu::cold]] void report_tolerated(fmt::format_string<const Arguments&...> format,
                                    const Arguments&... arguments) {
  if (settings::check.value != 0) print_tolerated_error(format, fmt::make_format_args(arguments...));
}

}  // namespace weft
