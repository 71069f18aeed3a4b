# What the library and the tool are made of, for the build and for the amalgamation.
get_filename_component(src ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)

# Each folder uses only those that come before it here, which tests/builds/test_layers.py checks.
set(core_layers core trace util)
set(layers ${core_layers} flags services testing)

# Sets a variable to the files with a suffix in the folders that follow, as paths from src.
function(jump_label_list_files variable suffix)
  if(NOT CMAKE_SCRIPT_MODE_FILE)
    set(options CONFIGURE_DEPENDS)
  endif()
  set(paths)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE found RELATIVE ${src} ${options} ${src}/${folder}/*${suffix})
    list(APPEND paths ${found})
  endforeach()
  set(${variable} ${paths} PARENT_SCOPE)
endfunction()

jump_label_list_files(core_sources .c ${core_layers})
jump_label_list_files(library_sources .c ${layers})
jump_label_list_files(library_headers .h ${layers})
jump_label_list_files(tool_sources .c tool)

# The library's files that jumplabelctl compiles too.
set(shared check flag lex list merge parse rule symbol terms)
list(TRANSFORM shared REPLACE ".+" "flags/\\0.c")
set(of_services acks census links record store tables util wire)
list(TRANSFORM of_services REPLACE ".+" "services/\\0.c")
list(PREPEND tool_sources ${shared} core/sort.c core/tricks.c util/array.c util/fd.c ${of_services})
