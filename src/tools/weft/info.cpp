#include <filesystem>

#include "base/module.hpp"
#include "base/settings.hpp"
#include "base/simd.hpp"
#include "config.h"
#include "tools/installation.hpp"
#include "tools/weft/subcommands.hpp"
#include "transport/network.hpp"

namespace weft::subcommands {
namespace {

struct Abi {
  const char* name;
  const char* library;
};

constexpr Abi abis[] = {
    {"MPICH", "libmpi.so.12"},
    {"MPI 5 standard", "libmpi_abi.so.1"},
    {"Open MPI", "libmpi.so.40"},
    {"MPICH Fortran", "libmpifort.so.12"},
    {"MPI 5 standard Fortran", "libmpifort_abi.so.1"},
    {"Open MPI Fortran", "libmpi_mpifh.so.40"},
};

std::string list_installed_abis() {
  StringList installed;
  for (const auto& [name, library] : abis) {
    if (std::filesystem::exists(std::filesystem::path(installation::get_library_directory()) / library)) {
      installed.push_back(format_text("{} ({})", name, library));
    }
  }
  return installed.empty() ? "none" : join_with(installed, ", ");
}

std::string list_providers() try {
  void* list = load_module("fabric", "weft_list_providers", installation::get_module_directory());
  char line[1024];
  reinterpret_cast<ListProviders*>(list)(line, sizeof line);
  return line;
} catch (const Error& error) {
  return format_text("none: {}", error.what());
}

std::string describe_setting(const Setting& setting) {
  const std::string allowed = !setting.choices.empty() ? replace_all(setting.choices, "|", ", ")
                              : setting.max_value == max_count
                                  ? format_text("{} or more", setting.min_value)
                                  : format_text("{} to {}", setting.min_value, setting.max_value);
  return format_text("  {}={}\n        {} ({})\n", setting.name, setting.to_string(), setting.description,
                     allowed);
}

}  // namespace

int run_info_command(const StringList& arguments) {
  if (!arguments.empty()) fail(ErrorClass::arg, "info takes no arguments, but was given '{}'", arguments[0]);
  settings::load();
  print("Version:          Weft " PACKAGE_VERSION "\n");
  print(format_text("Libraries:        {}\n", installation::get_library_directory()));
  print(format_text("ABIs:             {}\n", list_installed_abis()));
  print(format_text("Instruction set:  {}\n", get_isa_name(get_instruction_set())));
  print(format_text("Providers:        {}\n", list_providers()));
  print(format_text("Launchers:        PMI-1{}",
                    std::filesystem::exists(installation::get_module_path("pmix")) ? ", PMIx\n" : "\n"));
  print(format_text("GPU memory:       {}\n",
                    std::filesystem::exists(installation::get_module_path("cuda")) ? "CUDA" : "none"));
  print("Settings:\n");
  for (const Setting* setting : settings::get_all()) print(describe_setting(*setting));
  return 0;
}

}  // namespace weft::subcommands
