// An empty module. Only its link map is used: see library_watch.hpp.
