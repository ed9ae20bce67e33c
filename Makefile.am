ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(top_srcdir)/src $(FMT_CFLAGS) $(HWY_CFLAGS) $(XXHASH_CFLAGS)
AM_CFLAGS = -std=c11 $(WARNINGS)
language_flags = -std=c++20 $(WARNINGS) -fvisibility=hidden -fvisibility-inlines-hidden
# A section for each function lets the linker order the libraries' code, and drop what a tool does not call.
AM_CXXFLAGS = $(language_flags) -ffunction-sections

# Libtool leaves a sanitizer's runtime out of libraries, for the program to bring.
all_defined = -Wl,-z,defs
no_undefined = $(if $(findstring -fsanitize,$(CXXFLAGS)),,$(all_defined))

# Each folder's local.am adds to these.
bin_PROGRAMS =
lib_LTLIBRARIES =
pkglib_LTLIBRARIES =
noinst_LTLIBRARIES = libcore.la
check_LTLIBRARIES =
check_PROGRAMS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md CHANGELOG.md .ci/install-packages doc examples
TESTS =

if PRECOMPILED_HEADER
# GCC picks the file that matches: libraries are compiled with -fPIC, and programs without.
AM_CXXFLAGS += -iquote precompiled -include base/precompiled.hpp
precompiled_headers = precompiled/base/precompiled.hpp.gch/library precompiled/base/precompiled.hpp.gch/program
BUILT_SOURCES += $(precompiled_headers)
CLEANFILES += $(precompiled_headers)
$(precompiled_headers): src/base/precompiled.hpp config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CXX) $(AM_CPPFLAGS) $(CPPFLAGS) $(language_flags) $(CXXFLAGS) \
	  $(if $(filter library,$(@F)),-fPIC) -x c++-header $(srcdir)/src/base/precompiled.hpp -o $@
endif

# The core: everything that is the same in every ABI. Listed from the bottom up.
libcore_la_SOURCES =
libcore_la_LIBADD =
include src/base/local.am
include src/datatype/local.am
include src/device/local.am
include src/reduce/local.am
include src/job/local.am
include src/transport/local.am
include src/message/local.am
include src/collective/local.am
include src/comm/local.am
include src/rma/local.am
include src/io/local.am

include src/api/local.am
include src/abi/local.am
include src/fortran/local.am

include src/tools/local.am
include src/python/local.am
include include/local.am
include doc/man/local.am

include tests/local.am

# EXTRA_DIST would take the folder build/quickstart for the script, when Make runs in build.
.PHONY: dist-quickstart
dist-hook: dist-quickstart
dist-quickstart:
	cp -p $(srcdir)/quickstart $(distdir)
