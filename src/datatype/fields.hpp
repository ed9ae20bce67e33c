// A constructor's numeric arguments, listed once for MPI_Type_get_contents, the serialized form and printing.
#pragma once

#include "datatype/description.hpp"

namespace weft {

struct Field {
  enum class Role : std::uint8_t {
    integer,  // an int in every form
    count,    // an int, or an MPI_Count in the large form
    address,  // an MPI_Aint, or an MPI_Count in the large form
    // Ints for which Weft has its own codes.
    order,
    distribution,
    darg,
    fortran_limit,
  };

  const char* name;
  Role role;
};

// Receives references into the description, so that a decoder can fill one in.
class FieldVisitor {
 public:
  virtual void visit_number(Field field, Count& value) = 0;
  virtual void visit_list(Field field, const Count*& values, Count length) = 0;

 protected:
  ~FieldVisitor() = default;
};

// Visits in the order of the constructor's parameters, in which a list's length comes before the list.
void visit_fields(Description& description, FieldVisitor& visitor);

// As in MPI_COMBINER_..., but in lower case.
const char* get_combiner_name(Combiner combiner);

// Whether the standard treats such types as predefined: they cannot be freed, and need no commit.
constexpr bool is_predefined_combiner(Combiner combiner) {
  return combiner == Combiner::named || combiner == Combiner::f90_integer || combiner == Combiner::f90_real ||
         combiner == Combiner::f90_complex || combiner == Combiner::value_index;
}

}  // namespace weft
