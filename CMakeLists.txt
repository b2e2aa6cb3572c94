cmake_minimum_required(VERSION 3.21)
project(vgpu VERSION 0.1.0 LANGUAGES C)

set(VGPU_CUDA_ROOT "" CACHE PATH "NVIDIA's pinned CUDA 13 toolkit; scripts/setup.sh fetches it")
set(VGPU_CUDA12_ROOT "${VGPU_CUDA_ROOT}/../../../cuda12/nvidia" CACHE PATH "The same for CUDA 12")
set(VGPU_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(VGPU_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT EXISTS "${VGPU_CUDA_ROOT}/include/cuda.h")
  message(FATAL_ERROR "No CUDA headers under '${VGPU_CUDA_ROOT}'. Run \"make\", which fetches them.")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import pycparser, tomli"
  RESULT_VARIABLE lacks_packages ERROR_QUIET)
if(lacks_packages)
  message(FATAL_ERROR "${Python3_EXECUTABLE} lacks the packages in scripts/build-requirements.txt. "
    "Run \"make\", which uses a Python that has them.")
endif()

include(cmake/Conventions.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(tools/vm/guest)
endif()
