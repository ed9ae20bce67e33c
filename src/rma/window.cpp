// Creating and freeing a window. Its operations are in operations.cpp.
#include "rma/window.hpp"

#include "collective/blocking.hpp"
#include "rma/hints.hpp"

namespace weft {

using namespace rma;

Window::Window(Ref<Communicator> comm, Flavor flavor, Byte* base)
    : ErrorScope(Kind::window),
      comm_(std::move(comm)),
      size_(comm_->size()),
      memory_(make<WindowMemory>(*comm_, flavor, base)),
      targets_(*comm_, *memory_),
      epochs_(*comm_, *memory_, targets_) {}

Ref<Window> Window::create(Communicator& comm, Flavor flavor, Region region, const Info* info) {
  if (comm.is_inter()) fail(ErrorClass::comm, "comm is an intercommunicator");
  const Ref<Info> hints = create_hints(info);
  const bool is_noncontiguous = HintReader(hints.get()).get_boolean("alloc_shared_noncontig").value_or(false);
  const bool follows_previous_rank = flavor == Flavor::shared && comm.get_rank() > 0 && !is_noncontiguous;

  Ref<Window> window = new Window(comm.clone_in_primary(), flavor, region.base);
  window->hints = hints;
  if (region.kind == MemoryKind::device) window->memory_->add_device_memory();
  // Unlike the new duplicate, `comm` may have set up its shared-memory collectives already.
  window->memory_->initialize(comm,
                              {.size = region.size,
                               .disp_unit = region.disp_unit,
                               .alignment = follows_previous_rank ? 0 : get_alignment(hints.get()),
                               .window = window->targets_.get_window_id()},
                              prefers_word_accumulates(*hints), window->targets_.get_lifecycle());
  return window;
}

void Window::close() {
  const Error* loss_error = targets_.get_busy_targets().complete_all(Completion::remote);
  std::optional<Error> error = loss_error != nullptr ? std::optional(*loss_error) : std::nullopt;
  targets_.get_lifecycle().begin_free();
  try {
    barrier(*comm_);
  } catch (const Error& barrier_error) {
    error = barrier_error;
    targets_.get_lifecycle().wait_for_survivors();
  }
  targets_.clear();
  memory_ = nullptr;
  comm_ = nullptr;
  if (error) throw Error(*error);
}

Window::Region Window::get_mapped_region(int rank) const {
  if (memory_->is_dynamic()) fail(ErrorClass::rma_flavor, "win is a dynamic window");
  if (rank == no_process) {
    for (rank = 0; rank < size_ && memory_->get_info(rank).size == 0;) ++rank;
    if (rank == size_) rank = 0;
  }
  const WindowInfo& info = memory_->get_info(rank);
  if (!memory_->is_mapped(rank)) return {nullptr, 0, info.disp_unit};
  return {memory_->get_base(rank), info.size, info.disp_unit};
}

}  // namespace weft
