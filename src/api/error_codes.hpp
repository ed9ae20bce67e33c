// Error codes, their classes and their messages.
#pragma once

#include <string>

#include "base/error.hpp"

namespace weft::api {

// A code of the error's class, for which MPI_Error_string gives the current call's name and the message.
int create_error_code(const Error& error);

std::string get_error_message(int code);

// Never 0.
int get_exit_status(int code);

// The value of MPI_LASTUSEDCODE, which stays at this address.
const int& get_last_used_class();

}  // namespace weft::api
