// A port is never sent an op, a dtype or a form that it may not have heard of. It knows those of
// version 1 of its interface, and the ones that its own profile names. A profile that the user
// gives does not change that.
#pragma once

#include "oracle/subjects/interface/subject.h"

// Takes out of `profile` what the subject does not know.
void vocabulary_narrow(const Subject *subject, Profile *profile);
// ERROR_UNSUPPORTED for a graph that uses something that the subject does not know.
bool vocabulary_covers(const Subject *subject, const Graph *graph, Error *err);
