# shellcheck shell=bash
# Commands and flags come from the command's own help. Anything else completes as a file.
_assay() {
  local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices=
  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$program" --help | awk '/^  [a-z]/ { print $1 }')"
  elif [[ $before == --backend ]]; then
    choices='ref interp cpu-quick cpu cuda cuda-emu cuda-ptx opencl tinygrad onnxruntime torch inductor jax openvino iree ggml'
  elif [[ $before == --engine ]]; then
    choices='builtin libfuzzer afl'
  elif [[ $word == -* ]]; then
    choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -En 's/^  (-., |    )(--[a-z-]+).*/\2/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _assay assay
