add_library(tracer MODULE tracer.c)
jump_label_own_target(tracer)
target_link_libraries(tracer PRIVATE jumplabel::jumplabel)

# Like any variable, the tracepoint has to be exported for a plugin to find it.
example(tracepoint service.c)
set_target_properties(tracepoint PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(tracepoint PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(tracepoint PRIVATE PLUGIN_PATH="$<TARGET_FILE:tracer>")
add_dependencies(tracepoint tracer)
