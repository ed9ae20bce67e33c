#include "message/channel.hpp"

namespace weft {

Channel::Channel(Ref<Context> context, Ref<const Group> group, ContextIds ids, int rank)
    : progress_(&context->get_progress()),
      context_(std::move(context)),
      group_(std::move(group)),
      rank_(rank),
      addressable_size_(group_->size()),
      ids_(std::move(ids)) {}

}  // namespace weft
