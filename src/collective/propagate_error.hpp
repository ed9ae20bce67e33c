// Propagates one rank's error in a collective call to all ranks.
#pragma once

#include <new>
#include <optional>

#include "collective/collective.hpp"

namespace weft {

// A rank records its error here, and continues the call's communication.
class CollectiveError {
 public:
  // Runs `operation` and records its error, unless an error is already recorded.
  template <class Operation>
  void attempt(const Operation& operation) {
    if (error_) return;
    try {
      operation();
    } catch (const Error& error) {
      error_ = error;
    } catch (const std::bad_alloc&) {
      error_ = get_current_error();
    }
  }

  bool has_error() const { return error_.has_value(); }
  const Error& get_error() const { return *error_; }

  // Collective, and a barrier. Gives all ranks the error of the lowest rank that has one.
  Schedule propagate(Collective& c);

  void rethrow() const {
    if (error_) throw Error(*error_);
  }

  // Blocking form of propagate(), followed by rethrow().
  void propagate_and_throw(CollectiveComm& comm);

 private:
  std::optional<Error> error_;
};

// Collective. Runs `operation` on each rank, and throws on all ranks if it throws on any.
template <class Operation>
void propagate_error(CollectiveComm& comm, const Operation& operation) {
  CollectiveError error;
  error.attempt(operation);
  error.propagate_and_throw(comm);
}

}  // namespace weft
