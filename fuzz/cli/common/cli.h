// What the subcommands share: flags, errors and exit codes.
#pragma once

#include "assay/base.h"
#include "fuzz/generate/generate.h"
#include "oracle/onnx/common/onnx.h"
#include "regress/repro/graph_files.h"
#include "regress/repro/known.h"

typedef enum {
  STATUS_OK,
  STATUS_FINDING,
  STATUS_USAGE,
  STATUS_UNAVAILABLE,
  STATUS_GIT_SKIP = 125
} Status;

typedef struct Cli Cli;
typedef struct Flag Flag;

// What a flag means to a command that resumes its work, or starts other commands.
enum {
  KEEPS_CAMPAIGN = 1 << 0, // with another value, it is still the same campaign
  KEEPS_NIGHT = 1 << 1,    // likewise for a night
  NOT_FOR_JOBS = 1 << 2,   // a night does not hand it on to its campaigns
  NOT_FOR_SHARDS = 1 << 3, // it is not handed on to Slurm's tasks
  FOR_BISECT = 1 << 4,     // a night hands it on to its bisections
  BISECT_FLAG = FOR_BISECT | KEEPS_NIGHT | NOT_FOR_JOBS,
  OUT_FLAG = KEEPS_CAMPAIGN | KEEPS_NIGHT | NOT_FOR_JOBS | NOT_FOR_SHARDS,
};

// A row in a command's table of flags. `parse` stores the value through `target`.
struct Flag {
  const char *name, *argument, *help;
  bool (*parse)(Cli *cli, const Flag *flag, const char *text, Error *err);
  void *target;
  uint64_t least, most; // for flag_number
  unsigned roles;
};

typedef struct {
  const Flag *flag;
  const char *value;
} GivenFlag;

struct Cli {
  char *name; // "assay check"
  const char *summary;
  int argc; // from the subcommand on
  char **argv;
  bool json, verbose;
  TextList paths;        // the arguments that are not flags
  LIST(GivenFlag) given; // the flags that have a value, in order
  KnownList known;       // from --known
  Arena arena;
};

bool flag_text(Cli *cli, const Flag *flag, const char *text, Error *err);      // const char *
bool flag_switch(Cli *cli, const Flag *flag, const char *text, Error *err);    // bool; no argument
bool flag_toggle(Cli *cli, const Flag *flag, const char *text, Error *err);    // Toggle
bool flag_on_or_off(Cli *cli, const Flag *flag, const char *text, Error *err); // bool
bool flag_list(Cli *cli, const Flag *flag, const char *text, Error *err);      // TextList
bool flag_number(Cli *cli, const Flag *flag, const char *text, Error *err);    // uint64_t
bool flag_duration(Cli *cli, const Flag *flag, const char *text, Error *err);  // double, seconds

// For a flag such as --rungs A,B: sets the bit of each name's position. `noun` is what one is
// called.
bool flag_set_bits(Cli *cli, const Flag *flag, const char *text, const char *const *names,
                   int count, const char *noun, Error *err);

const Flag *joined_flags(Cli *cli, const Flag *first, const Flag *second);

// --var and --input, each as NAME=VALUE.
typedef struct {
  TextList vars, inputs;
  // For an ONNX model.
  bool is_onnx;         // whatever its file is called
  bool needs_contents;  // a seed may not stand in for an input
  const char *data_set; // of a test case; or NULL
  OnnxNames *names;     // receives the model's own names; or NULL
} BindingFlags;

// A subcommand's arguments. A group of flags is offered when its pointer is set.
typedef struct {
  const char *paths; // as the help shows them; or NULL
  int min_paths, max_paths;
  const char *notes; // close the help
  const Flag *flags; // ended by one with no name; or NULL
  Settings *settings;
  unsigned settings_left_out; // one bit for each Setting
  BindingFlags *bindings;
  bool needs_contents; // for run_job
  bool has_summary;    // and so takes --verbose
  GenerateOptions *generate;
} Usage;

// Prints the help and exits when asked to.
bool cli_parse(Cli *cli, const Usage *usage, Error *err);

// --ops, --dtypes and the sizes, ended by a flag with no name.
const Flag *generator_flags(Cli *cli, GenerateOptions *options);
// Says on standard error which ops of --ops were never tested.
void note_untested_ops(Cli *cli, const GenerateOptions *options, const bool *is_tested);
bool generator_flags_settle(GenerateOptions *options, Error *err);

// "FILE:LINE:COL: error: cause", with as much of the place as there is. `file` may be NULL.
const char *cli_error_text(Cli *cli, const char *file, const Error *err);
// Reports an error, as JSON too when that was asked for.
Status cli_fail(Cli *cli, const char *file, const Error *err);
Status status_of_error(const Error *err);
Status status_of_verdict(Verdict verdict);
