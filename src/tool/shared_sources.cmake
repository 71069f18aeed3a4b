# The library's files that jumplabelctl compiles too.
set(shared decode diagnosis list nearest parse review rule symbol terms)
list(TRANSFORM shared REPLACE ".+" "flags/\\0.c")
target_sources(jumplabelctl PRIVATE ${shared} core/array.c services/wire.c)
target_include_directories(jumplabelctl PRIVATE ${PROJECT_SOURCE_DIR}/include)
