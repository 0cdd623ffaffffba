// Stacks, and a direct switch between them: ucontext would make a system call at every switch.
#pragma once

#include <stdbool.h>

typedef struct Stack Stack;

// Where a suspended flow of control goes on.
typedef struct {
  void *stack_pointer;
} Context;

// Stacks are kept for reuse, for each host thread. NULL when there is no memory for another.
Stack *stack_take(void);
// `is_unwound` is false for the stack of a flow that was dropped in the middle of a call.
void stack_release(Stack *stack, bool is_unwound);

// `entry` starts at the first switch to the context, and must never return.
Context context_new(Stack *stack, void (*entry)(void *argument), void *argument);
void context_switch(Context *from, const Context *to);
