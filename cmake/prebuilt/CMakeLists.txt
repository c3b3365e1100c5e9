# Stands in for the project when `./dev wheel` packs a finished build, so that nothing compiles again.
cmake_minimum_required(VERSION 3.25)
project(HeadracePrebuilt LANGUAGES NONE)
install(SCRIPT ${HEADRACE_BUILD}/cmake_install.cmake ALL_COMPONENTS)
