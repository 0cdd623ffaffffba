// A frame is one call being traced. An inlined frame shares its caller's UOps. A precompiled one
// becomes a function: what it uses from outside is captured as an argument, and what is used of it
// later, by the caller or by a gradient, is exported as a result. So a backward function reads the
// forward one's intermediates and never recomputes them.
#pragma once

#include "engine/lower/trace/lower.h"
#include "engine/uop/walk.h"

typedef struct Frame Frame;
typedef LIST(Frame *) FrameList;

struct Frame {
  Frame *caller; // NULL for the main program
  Frame *home;   // the nearest precompiled frame, this one included, or the main program
  int number;
  bool precompiled, precompile_backward;
  UOpList arguments, exports;
  NodeMap parameters, results; // by argument, and by export
  const UOp *call;             // once it is closed
  Frame *backward;             // during a gradient's sweep
};

Frame *frame_open(Pool *pool, FrameList *frames, Frame *caller, bool precompiled,
                  bool precompile_backward);
// Returns the caller. Nothing can be captured from now on.
Frame *frame_close(Pool *pool, Frame *frame);
bool frame_encloses(const Frame *outer, const Frame *inner);

// A node of frame `from`, as the open frame `to` sees it.
const UOp *frame_import(Pool *pool, const UOp *node, Frame *from, Frame *to);

// Turns precompiled frames into the program's functions. Those that differ only in buffers, or in
// a var's name or value, become one.
void frames_link(Pool *pool, const FrameList *frames, TensorProgram *program);
