#include "base/pool.hpp"

#include <utility>

namespace weft {

void Pool::trim() {
  for (FreeBlock*& head : free_lists_) {
    while (head != nullptr) ::operator delete(std::exchange(head, head->next));
  }
}

}  // namespace weft
