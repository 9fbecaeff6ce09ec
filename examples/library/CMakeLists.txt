cmake_minimum_required(VERSION 3.16)
project(minisparse VERSION 1.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(minisparse SHARED src/csr.cpp)
target_include_directories(minisparse PUBLIC include)
target_compile_features(minisparse PUBLIC cxx_std_17)
# Otherwise any edit can move a loop across a cache line, and its time by several percent.
target_compile_options(minisparse PRIVATE -falign-functions=64 -falign-loops=32)

find_package(OpenMP REQUIRED)
target_link_libraries(minisparse PRIVATE OpenMP::OpenMP_CXX)
