#include "collective/node/pipeline.hpp"

namespace weft {

Schedule revoke_shm_buffer(Collective& c, ShmCollectiveBuffer& shm) {
  if (c.find_revocation() == nullptr) shm.revoke();
  c.invalidate_data({ErrorClass::proc_aborted, "a rank on this node has lost a process of the communicator"});
  return {};
}

Error create_size_error(const Collective& c, int source, Count sent_size, Count expected_size) {
  return {sent_size > expected_size ? ErrorClass::truncate : ErrorClass::count,
          format_text("rank {} sends {} bytes, but this rank expects {}", c.get_channel_rank(source),
                      sent_size, expected_size)};
}

void record_size_error(Collective& c, int source, Count sent_size, Count expected_size) {
  c.record_error(create_size_error(c, source, sent_size, expected_size));
}

}  // namespace weft
