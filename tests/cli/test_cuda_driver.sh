#!/usr/bin/env bash
# The real `cuda` backend against the test double of libcuda (tests/ptx/double), and `cuda-ptx`.
# Nothing here touches a GPU.
source tests/support/cli.sh

DOUBLE=$(realpath "$BUILD/tests/ptx/double")
CUBINS=$(realpath "$BUILD/tests/ptx/cubins")
ASSAY_CACHE=$(mktemp -d)
trap 'rm -rf "$ASSAY_CACHE"' EXIT
export ASSAY_CACHE

# Usage: use_double [FAULT]. Calls go to the file `calls`.
use_double() {
  export LD_LIBRARY_PATH=$DOUBLE${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export CUDA_DOUBLE_LOG=$PWD/calls CUDA_DOUBLE_FAULT=${1:-}
  graph g.graph 'x = input(f32, [2, 3], values=[1, 2, 3, 4, 5, 6])' 'far = copy(x, 1)' \
    'y = sum(far, [1])'
}

calls_of() { grep -c " $1\$" calls || true; }

test_no_device_is_exit_3_with_the_reason() {
  use_double no-device
  assay 3 check g.graph --backend cuda
  has err CUDA_ERROR_NO_DEVICE
  assay 3 gpu --json
  json '.error | contains("CUDA_ERROR_NO_DEVICE")'
  CUDA_DOUBLE_FAULT=old-device assay 3 run g.graph --backend cuda
  has err 'is sm_75'
}

test_a_broken_driver_is_exit_3_with_the_reason() {
  use_double
  echo 'int cuInit(void) { return 0; }' | "${CC:-cc}" -shared -xc - -o libcuda.so.1
  LD_LIBRARY_PATH=$PWD assay 3 run g.graph --backend cuda
  has err 'lacks cuGetErrorName'
}

test_a_run_gives_back_all_that_it_takes() {
  needs_nvrtc
  use_double
  assay 0 run g.graph --backend cuda --json
  json '.outputs[0].values == [6, 15]'
  (($(calls_of cuMemAlloc_v2) > 0 && $(calls_of cuMemAlloc_v2) == $(calls_of cuMemFree_v2)))
  (($(calls_of cuModuleLoadData) == 1 && $(calls_of cuModuleUnload) == 1))
  (($(calls_of cuEventElapsedTime) == $(calls_of cuLaunchKernel)))
}

test_every_call_is_checked() {
  needs_nvrtc
  use_double
  assay 0 run g.graph --backend cuda
  # Nothing follows the unloading of the last module, so nothing can report it.
  functions=$(cut -d' ' -f2 calls | sort -u | grep -v cuModuleUnload)
  (($(wc -l <<<"$functions") >= 21))
  for function in $functions; do
    ! CUDA_DOUBLE_FAULT=$function "$ASSAY" run g.graph --backend cuda >out 2>err ||
      fail "a failure of $function went unnoticed"
    has err CUDA_ERROR_UNKNOWN
  done
}

test_faults_are_findings() {
  needs_nvrtc
  use_double
  while read -r fault check cause; do
    CUDA_DOUBLE_FAULT=$fault assay 1 check g.graph --backend cuda --json
    json ".cases[0].failures[0].check == \"$check\""
    has out "$cause"
  done <<'FAULTS'
cuLaunchKernel crash CUDA_ERROR_UNKNOWN while launching a kernel
sticky crash CUDA_ERROR_ILLEGAL_ADDRESS while running a kernel
underrun memory store before a buffer
overrun memory store past the end of a buffer
idle value e-16
FAULTS
}

test_a_lack_of_memory_is_no_finding_and_no_pass() {
  needs_nvrtc
  use_double out-of-memory@2
  assay 3 check g.graph --backend cuda --json
  json '.cases[0].verdict == "unsupported" and (.cases[0].error | contains("out of memory"))'
}

campaign() {
  assay "$1" fuzz --sizes small --backend cuda --runs 8 --jobs 1 --ops add,neg --dtypes i32 --max-ops 3 \
    --max-elements 16 --spec 1 --json "${@:2}"
}

test_a_sticky_error_gets_a_fresh_worker() {
  needs_nvrtc
  use_double
  campaign 0
  launches=$(calls_of cuLaunchKernel)
  rm calls
  CUDA_DOUBLE_FAULT=sticky@$((launches / 3)) campaign 1 --triage 0 # triage would start workers of its own
  json '.graphs == 8 and .findings == 1 and .passed > 0 and .passed + .failed == 8'
  workers=$(grep cuLaunchKernel calls | sort -u | wc -l)
  json ".failed >= $workers - 1 and .failed <= $workers and $workers > 1"
  CUDA_DOUBLE_FAULT='' assay 0 check assay-out/findings
}

test_a_hang_gets_a_fresh_worker() {
  needs_nvrtc
  use_double
  campaign 0 # fills the cache, so that only the hang takes long
  CUDA_DOUBLE_FAULT=hang@$(($(calls_of cuLaunchKernel) * 2 / 3)) campaign 1 --timeout 3s
  json '.passed == 7 and .failed == 1 and .finding_list[0].check == "hang"'
}

test_cubins_are_cached_and_a_damaged_one_is_replaced() {
  needs_nvrtc
  use_double
  ASSAY_CACHE=$PWD/cache
  assay 0 run g.graph --backend cuda
  files=(cache/kernels/*)
  ln "${files[0]}" first
  assay 0 run g.graph --backend cuda
  [[ first -ef ${files[0]} ]] || fail 'compiled again'
  truncate -s -100 first
  assay 0 run g.graph --backend cuda --json
  json '.outputs[0].values == [6, 15]'
  [[ ! first -ef ${files[0]} ]] || fail 'the damaged file is still there'
}

test_cuda_ptx_leaves_the_driver_alone() {
  needs_nvrtc
  use_double
  ASSAY_CACHE=$PWD/cache assay 0 fuzz --sizes small --backend cuda-ptx --opt random --runs 12 --jobs 1 --json
  json '.passed + .inconclusive == 12'
  [[ ! -e calls ]] || fail 'the driver was called'
}

test_loads_that_nvrtc_widens_are_no_finding() {
  needs_nvrtc
  assay 0 check "$ROOT/regress/cases/found/"*-widened-to-*.graph --backend cuda-ptx
}

test_a_lane_that_nvrtc_calls_unused_is_still_loaded() {
  needs_nvrtc
  graph g.graph 'x = input(u32, [1, 1, 1, 25], seed=1)' 'y = maxpool2d(x, [1, 2], stride=[1, 1])'
  assay 0 check g.graph --backend cuda-ptx --opt pad:1:3,group:1:3,upcast:0:0
}

test_stored_cases_compile_to_cubins() {
  needs_nvrtc
  mapfile -t cases < <(find "$ROOT/regress/cases" -name '*.graph' | sort | head -n 5)
  "$CUBINS" "${cases[@]}" >out 2>err
  has out '5 graphs'
}

test_gpu_check_of_nothing_is_not_clean() {
  needs_nvrtc
  use_double
  graph bad.graph 'x = add(1)'
  assay 3 gpu --only cases,campaign --cases bad.graph --time 0.001s --jobs 1 --json
  json '.cases.exit_code == 2 and .campaign.verdict == "inconclusive"'
}

test_gpu_check_judges_its_results() {
  needs_nvrtc
  use_double idle
  assay 1 gpu --only cases,benchmark,probes --cases g.graph --size 4
  has out 'says nothing of any GPU'
  cp assay-out/gpu-report.json out
  json '.cases.failed == 1 and (.rehearsal.jobs | all(.outside == .elements))'
  json '.probes.cuda_f32.verdict == "fail" and .probes.cuda_f16.verdict == "fail"'
}

test_gpu_check_validates_and_describes_cublas() {
  needs_nvrtc
  use_double
  assay 0 gpu --only probes,validate --rungs copies --size 16 --json
  json '.validate.verdict == "pass" and (.probes | all(.verdict == "pass"))'
  json '[.probes[].arithmetic[0].operand_bits[0]] == [24, 11, 24, 11]'
  [[ -s assay-out/validate/validate.html ]]
}

test_a_step_that_times_out_costs_the_others_nothing() {
  needs_nvrtc
  use_double
  assay 0 gpu --only benchmark --size 4 # fills the cache, so that only the hang takes long
  CUDA_DOUBLE_FAULT=hang-in-cublas assay 3 gpu --only benchmark --size 4 --timeout 3s
  cp assay-out/gpu-report.json out
  json '.rehearsal.jobs[:3] | all(.ratio > 0)'
  json '.rehearsal.jobs[3:] | map(.name + ": " + .error) ==
    ["matmul f32: it did not end in time", "matmul f16: it did not end in time"]'
}

test_code_that_is_too_new_for_the_driver_is_exit_3() {
  needs_nvrtc
  use_double
  CUDA_DOUBLE_FAULT=newer-module assay 3 check g.graph --backend cuda --json
  has out CUDA_ERROR_UNSUPPORTED_PTX_VERSION
  CUDA_DOUBLE_FAULT=newer-kernel assay 3 check g.graph --backend cuda --json
  has out 'it may be older than the toolkit'
}

# An empty library stands for NVRTC 12, and the error shows that it was the one opened.
test_nvrtc_is_no_newer_than_the_driver() {
  needs_nvrtc
  use_double
  "${CC:-cc}" -shared -xc /dev/null -o libnvrtc.so.12
  LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH CUDA_DOUBLE_FAULT=old-driver assay 3 run g.graph --backend cuda
  has err 'NVRTC, from the CUDA toolkit, is too old or broken'
}

test_an_exclusive_gpu_gets_one_worker() {
  needs_nvrtc
  use_double exclusive
  campaign 0 --jobs 4
  has err 'exclusive-process mode'
  json '.passed == 8'
}

test_threads_each_make_the_context_current() {
  needs_nvrtc
  use_double
  LD_LIBRARY_PATH=$BUILT:$LD_LIBRARY_PATH timeout 300 "$BUILT/tests/library/host" threads cuda >out 2>err
  has out 'pass: '
}

run_tests
