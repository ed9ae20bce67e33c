// Creating, freeing and querying windows.
#include "api/addressing.hpp"
#include "api/attributes.hpp"
#include "comm/memory_kinds.hpp"
#include "device/classify.hpp"
#include "rma/hints.hpp"
#include "rma/window.hpp"

namespace weft::api {

// C programs read these through pointers, so they last as long as the window.
struct WindowAttributes final : Object {
  Byte* base;
  std::intptr_t size;
  int disp_unit, flavor, model;
};

namespace {

using rma::Flavor;

Count require_valid_size(Count size) {
  if (size < 0) fail(ErrorClass::size, "size is {}, which is negative", size);
  return size;
}

// The base that the program sees for a rank's memory.
Byte* get_visible_base(const Window& win, Byte* base, Count size) {
  const int flavor = win.predefined_attributes->flavor;
  if (size > 0 || flavor == MPI_WIN_FLAVOR_CREATE) return base;
  if (abi::behaviour.null_base == abi::NullBase::if_noncontiguous && flavor == MPI_WIN_FLAVOR_SHARED)
    return HintReader(win.hints.get()).get_boolean("alloc_shared_noncontig").value_or(false) ? nullptr : base;
  return abi::behaviour.null_base == abi::NullBase::always ? nullptr : base;
}

Byte* create_window(Flavor flavor, Window::Region region, const Info* info, Communicator& comm,
                    HandleSlot<Window> win) {
  constexpr int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED,
                             MPI_WIN_FLAVOR_DYNAMIC};
  win.set(nullptr);
  require_valid_size(region.size);
  if (region.disp_unit <= 0)
    fail(ErrorClass::disp, "disp_unit is {}, which is not positive", region.disp_unit);
  const Ref<WindowAttributes> attributes = make<WindowAttributes>();
  attributes->size = region.size;
  attributes->disp_unit =
      std::in_range<int>(region.disp_unit) ? static_cast<int>(region.disp_unit) : MPI_UNDEFINED;
  attributes->flavor = flavors[static_cast<int>(flavor)];
  attributes->model = MPI_WIN_UNIFIED;

  const Ref<Window> window = Window::create(comm, flavor, region, info);
  window->predefined_attributes = attributes;
  window->hints->set(memory_kinds_key, get_memory_kinds(comm));
  attributes->base = get_visible_base(*window, window->get_memory().get_own_base(), region.size);
  win.set(window);
  return attributes->base;
}

void*& get_pointer_slot(void* baseptr) { return *static_cast<void**>(require_non_null(baseptr, "baseptr")); }

MemoryKind classify_base(const void* base, Count size) {
  if (base == nullptr || !device::may_be_in_use()) return MemoryKind::host;
  return device::classify_buffer(base, size, Datatype::get_predefined(PredefinedType::byte), "base")
      .get_memory_kind();
}

// A null base is MPI_BOTTOM, whose displacements are addresses.
void Win_create(void* base, Count size, Count disp_unit, const Info* info, Communicator& comm,
                HandleSlot<Window> win) {
  win.set(nullptr);
  create_window(Flavor::created, {static_cast<Byte*>(base), size, disp_unit, classify_base(base, size)}, info,
                comm, win);
}

void Win_allocate(Count size, Count disp_unit, const Info* info, Communicator& comm, void* baseptr,
                  HandleSlot<Window> win, Flavor flavor = Flavor::allocated) {
  void*& base = get_pointer_slot(baseptr);
  base = create_window(flavor, {nullptr, size, disp_unit}, info, comm, win);
}

void Win_allocate_shared(Count size, Count disp_unit, const Info* info, Communicator& comm, void* baseptr,
                         HandleSlot<Window> win) {
  Win_allocate(size, disp_unit, info, comm, baseptr, win, Flavor::shared);
}

void Win_create_dynamic(const Info* info, Communicator& comm, HandleSlot<Window> win) {
  create_window(Flavor::dynamic, {nullptr, 0, 1}, info, comm, win);
}

// The handle is freed even if a rank is lost, and that error goes to the window's own handler.
void Win_free(HandleSlot<Window> win) {
  const Ref<Window> window = &win.get();
  window->get_epochs().require_no_epoch();
  window->attributes.clear(*window);
  try {
    window->close();
  } catch (const Error& error) {
    win.release(*window);
    throw ErrorCode{create_error_code(error), window};
  }
  win.release(*window);
}

void Win_shared_query(Window& win, int rank, MPI_Aint& size, NumberSlot disp_unit, void* baseptr) {
  void*& base = get_pointer_slot(baseptr);
  const Window::Region region = win.get_mapped_region(is_process(win, rank, "rank") ? rank : no_process);
  disp_unit.set(region.disp_unit);
  size = region.size;
  base = get_visible_base(win, region.base, region.size);
}

void Win_attach(Window& win, void* base, Count size) {
  const MemoryKind kind = classify_base(base, size);
  win.get_memory().get_attached_regions().attach(base, require_valid_size(size));
  if (kind == MemoryKind::device) win.get_memory().add_device_memory();
}
void Win_detach(Window& win, const void* base) { win.get_memory().get_attached_regions().detach(base); }

void Win_get_group(Window& win, HandleSlot<const Group> group) { group.set(&win.get_group()); }

void Win_set_info(Window& win, const Info* info) { rma::update_hints(*win.hints, info); }
void Win_get_info(Window& win, HandleSlot<Info> info_used) { info_used.set(win.hints->copy()); }

void Win_set_name(Window& win, const char* win_name) { win.name = truncate_object_name(win_name); }
void Win_get_name(const Window* win, char* win_name, int& resultlen) {
  resultlen = copy_string(win_name, win != nullptr ? win->name : "MPI_WIN_NULL", MPI_MAX_OBJECT_NAME);
}

void Win_create_keyval(MPI_Win_copy_attr_function* copy, MPI_Win_delete_attr_function* destroy, int& keyval,
                       void* extra_state) {
  create_keyval<Window>(copy, destroy, keyval, extra_state);
}
void Win_free_keyval(int& keyval) { free_keyval<Window>(keyval); }

}  // namespace

std::optional<AttributeView> find_predefined_attribute(const Window& win, int keyval) {
  const WindowAttributes& attributes = *win.predefined_attributes;
  switch (keyval) {
    case MPI_WIN_BASE: return AttributeView{AttributeValue::Form::pointer, attributes.base};
    case MPI_WIN_SIZE: return AttributeView{AttributeValue::Form::address, &attributes.size};
    case MPI_WIN_DISP_UNIT: return AttributeView::from(attributes.disp_unit);
    case MPI_WIN_CREATE_FLAVOR: return AttributeView::from(attributes.flavor);
    case MPI_WIN_MODEL: return AttributeView::from(attributes.model);
    default: return std::nullopt;
  }
}

}  // namespace weft::api

#include "entries/windows.inc"
