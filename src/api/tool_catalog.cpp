// The tool interface's categories, and its events and their sources, of which there are none.
#include <algorithm>

#include "api/tool.hpp"
#include "base/settings.hpp"
#include "message/counters.hpp"

namespace weft::api {
namespace {

using namespace tool;

// Each holds all the variables of one sort.
struct Category {
  const char* name;
  const char* description;
  int cvars, pvars;
};

std::span<const Category> get_categories() {
  static const Category table[] = {
      {"settings", "The settings that WEFT_ environment variables also set",
       static_cast<int>(settings::get_all().size()), 0},
      {"messages", "Counts of messages and of the peers that they go to", 0,
       static_cast<int>(get_counters().size())},
  };
  return table;
}

int T_category_get_num(int* num_cat) {
  return run_call([&] { dereference(num_cat) = static_cast<int>(get_categories().size()); });
}

int T_category_get_index(const char* name, int* cat_index) {
  return run_call([&] {
    const std::string_view requested = &dereference(name);
    dereference(cat_index) =
        find_index(get_categories(), [&](const Category& item) { return item.name == requested; });
  });
}

int T_category_get_info(int cat_index, char* name, int* name_len, char* desc, int* desc_len, int* num_cvars,
                        int* num_pvars, int* num_categories) {
  return run_call([&] {
    const Category& category = get_item(get_categories(), cat_index);
    store_string(name, name_len, category.name);
    store_string(desc, desc_len, category.description);
    store_optional(num_cvars, category.cvars);
    store_optional(num_pvars, category.pvars);
    store_optional(num_categories, 0);
  });
}

int list_members(int cat_index, int Category::*count, int len, int* indices) {
  return run_call([&] {
    const Category& category = get_item(get_categories(), cat_index);
    require(len >= 0, MPI_T_ERR_INVALID);
    for (int i = 0; count != nullptr && i < std::min(len, category.*count); ++i)
      (&dereference(indices))[i] = i;
  });
}

int T_category_get_cvars(int cat_index, int len, int* indices) {
  return list_members(cat_index, &Category::cvars, len, indices);
}
int T_category_get_pvars(int cat_index, int len, int* indices) {
  return list_members(cat_index, &Category::pvars, len, indices);
}
int list_none(int cat_index, int len, int* indices) { return list_members(cat_index, nullptr, len, indices); }

int return_zero(int* number) {
  return run_call([&] { dereference(number) = 0; });
}

int T_category_get_num_events(int cat_index, int* num_events) {
  return run_call([&] {
    get_item(get_categories(), cat_index);
    dereference(num_events) = 0;
  });
}

int reject(int code) {
  return run_call([&] { throw MpitError{code}; });
}

int T_event_get_index(const char* name, const int* event_index) {
  return reject(name != nullptr && event_index != nullptr ? MPI_T_ERR_INVALID_NAME : MPI_T_ERR_INVALID);
}

template <class... Arguments>
int reject_index(Arguments...) {
  return reject(MPI_T_ERR_INVALID_INDEX);
}

template <class... Arguments>
int reject_handle(Arguments...) {
  return reject(MPI_T_ERR_INVALID_HANDLE);
}

}  // namespace
}  // namespace weft::api

#include "entries/tool_catalog.inc"
