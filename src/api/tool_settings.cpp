// Starting and ending the tool interface, and the settings as its control variables.
#include <algorithm>
#include <climits>

#include "api/progress.hpp"
#include "api/tool.hpp"
#include "base/settings.hpp"

namespace weft::api {
namespace {

using namespace tool;

NoDestructor<HandleTable<MPI_T_cvar_handle, Setting, 1, MPI_T_ERR_INVALID_HANDLE>> handles;

int T_init_thread(int required_level, int* provided) {
  const PrimaryLock lock("MPI_T_init_thread");
  try {
    settings::load();
  } catch (const std::exception&) {
    return MPI_T_ERR_CANNOT_INIT;
  }
  store_optional(provided, std::clamp<int>(required_level, MPI_THREAD_SINGLE, MPI_THREAD_MULTIPLE));
  ++init_count;
  return MPI_SUCCESS;
}

int T_finalize() {
  return run_call([] {
    if (--init_count > 0) return;
    handles->for_each([](MPI_T_cvar_handle handle, Setting&) { handles->remove(handle); });
    free_pvar_sessions();
  });
}

// The handle of a setting's enumeration is the address of the setting.
MPI_T_enum get_enumeration(Setting& setting) {
  return setting.choices.empty() ? MPI_T_ENUM_NULL : reinterpret_cast<MPI_T_enum>(&setting);
}

const Setting& get_setting(MPI_T_enum enumtype) {
  for (Setting* setting : settings::get_all()) {
    if (enumtype != MPI_T_ENUM_NULL && get_enumeration(*setting) == enumtype) return *setting;
  }
  throw MpitError{MPI_T_ERR_INVALID_HANDLE};
}

int get_choice_count(const Setting& setting) {
  return static_cast<int>(std::count(setting.choices.begin(), setting.choices.end(), '|')) + 1;
}

int T_enum_get_info(MPI_T_enum enumtype, int* num, char* name, int* name_len) {
  return run_call([&] {
    const Setting& setting = get_setting(enumtype);
    store_optional(num, get_choice_count(setting));
    store_string(name, name_len, setting.name);
  });
}

int T_enum_get_item(MPI_T_enum enumtype, int index, int* value, char* name, int* name_len) {
  return run_call([&] {
    Setting item = get_setting(enumtype);
    require(index >= 0 && index < get_choice_count(item), MPI_T_ERR_INVALID_INDEX);
    item.value = index;
    store_optional(value, index);
    store_string(name, name_len, item.to_string());
  });
}

bool fits_int(const Setting& setting) { return setting.min_value >= INT_MIN && setting.max_value <= INT_MAX; }

// The other settings are read when the progress context starts, and must be equal on all ranks.
bool is_always_writable(const Setting& setting) { return &setting == &settings::spin_time; }

int T_cvar_get_num(int* num_cvar) {
  return run_call([&] { dereference(num_cvar) = static_cast<int>(settings::get_all().size()); });
}

int T_cvar_get_index(const char* name, int* cvar_index) {
  return run_call([&] {
    const std::string_view requested = &dereference(name);
    dereference(cvar_index) =
        find_index(settings::get_all(), [&](const Setting* item) { return item->name == requested; });
  });
}

int T_cvar_get_info(int cvar_index, char* name, int* name_len, int* verbosity, MPI_Datatype* datatype,
                    MPI_T_enum* enumtype, char* desc, int* desc_len, int* bind, int* scope) {
  return run_call([&] {
    Setting& setting = *get_item(settings::get_all(), cvar_index);
    store_string(name, name_len, setting.name);
    store_string(desc, desc_len, setting.description);
    store_optional(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    store_optional(datatype, fits_int(setting) ? MPI_INT : MPI_COUNT);
    store_optional(enumtype, get_enumeration(setting));
    store_optional(bind, MPI_T_BIND_NO_OBJECT);
    store_optional(scope, is_always_writable(setting) ? MPI_T_SCOPE_LOCAL : MPI_T_SCOPE_ALL_EQ);
  });
}

int T_cvar_handle_alloc(int cvar_index, void*, MPI_T_cvar_handle* handle, int* count) {
  return run_call([&] {
    MPI_T_cvar_handle& pointer = dereference(handle);
    pointer = handles->add(*get_item(settings::get_all(), cvar_index));
    store_optional(count, 1);
  });
}

int T_cvar_handle_free(MPI_T_cvar_handle* handle) {
  return run_call([&] {
    handles->remove(dereference(handle));
    *handle = MPI_T_CVAR_HANDLE_NULL;
  });
}

int T_cvar_read(MPI_T_cvar_handle handle, void* buf) {
  return run_call([&] {
    const Setting& setting = handles->get(handle);
    if (fits_int(setting)) {
      dereference(static_cast<int*>(buf)) = static_cast<int>(setting.value);
    } else {
      dereference(static_cast<MPI_Count*>(buf)) = setting.value;
    }
  });
}

int T_cvar_write(MPI_T_cvar_handle handle, const void* buf) {
  return run_call([&] {
    Setting& setting = handles->get(handle);
    const Count value = fits_int(setting) ? dereference(static_cast<const int*>(buf))
                                          : dereference(static_cast<const MPI_Count*>(buf));
    const Count max_value = setting.choices.empty() ? setting.max_value : get_choice_count(setting) - 1;
    require(value >= setting.min_value && value <= max_value, MPI_T_ERR_INVALID);
    require(!get_progress().is_running() || is_always_writable(setting), MPI_T_ERR_CVAR_SET_NOT_NOW);
    setting.value = value;
  });
}

}  // namespace
}  // namespace weft::api

#include "entries/tool_settings.inc"
