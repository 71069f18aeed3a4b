# The library's files that jumplabelctl compiles too.
set(shared check decode flag list parse rule symbol terms)
list(TRANSFORM shared REPLACE ".+" "flags/\\0.c")
target_sources(jumplabelctl PRIVATE ${shared} core/array.c services/tables.c services/wire.c)
target_include_directories(jumplabelctl PRIVATE ${PROJECT_SOURCE_DIR}/include)
