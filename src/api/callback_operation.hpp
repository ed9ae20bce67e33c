#pragma once

#include "api/callback_handle.hpp"
#include "reduce/operation.hpp"

namespace weft::api {

// An operation from MPI_Op_create.
class CallbackOperation : public Operation {
 public:
  Language language = Language::c;

 protected:
  explicit CallbackOperation(bool commutative) : Operation(commutative) {}
};

}  // namespace weft::api
