// For the System V ABI of x86-64.
#include "engine/backends/cuda/emulator/context.h"

#include <stdint.h>
#include <sys/mman.h>

#include "engine/backends/cuda/emulator/fibers.h"
#include "engine/base/thread.h"

enum { GUARD_BYTES = 64 << 10, MAPPED_BYTES = GUARD_BYTES + FIBER_STACK_BYTES };

// It sits at the top of the memory that it describes.
struct Stack {
  _Alignas(16) Stack *next;
  char *mapping;
};

static _Thread_local Stack *spare_stacks;
static _Thread_local unsigned stacks_made;

static void free_spare_stacks(void) {
  while (spare_stacks) munmap(stack_take()->mapping, MAPPED_BYTES);
}

Stack *stack_take(void) {
  Stack *stack = spare_stacks;
  if (stack) {
    spare_stacks = stack->next;
    return stack;
  }
  static _Thread_local ThreadCleanup cleanup = {.run = free_spare_stacks};
  thread_at_exit(&cleanup);
  char *mapping = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) return NULL;
  if (mprotect(mapping, GUARD_BYTES, PROT_NONE) != 0) {
    munmap(mapping, MAPPED_BYTES);
    return NULL;
  }
  // Stacks whose tops were all at one offset in a page would compete for a few cache sets.
  stack = (Stack *)(mapping + MAPPED_BYTES - stacks_made++ % 32 * 64) - 1;
  stack->mapping = mapping;
  return stack;
}

// NULL in a program without AddressSanitizer, which would keep its marks on frames that never
// return. NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer's own name
void __asan_unpoison_memory_region(const volatile void *start, size_t bytes) __attribute__((weak));

void stack_release(Stack *stack, Context last) {
  if (__asan_unpoison_memory_region)
    __asan_unpoison_memory_region(last.stack_pointer, (char *)stack - (char *)last.stack_pointer);
  stack->next = spare_stacks;
  spare_stacks = stack;
}

// What context_switch pops: the registers that a callee preserves, then where to return.
typedef struct {
  void *r15, *r14, *argument_in_r13;
  void (*entry_in_r12)(void *);
  void *rbx, *rbp;
  void (*resume)(void);
} SavedFrame;

void context_begin(void);

__asm__(".pushsection .text\n"
        ".globl context_switch, context_begin\n"
        ".hidden context_switch, context_begin\n"
        "context_switch:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov (%rsi), %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  ret\n"
        "context_begin:\n"
        "  mov %r13, %rdi\n"
        "  call *%r12\n"
        "  ud2\n"
        ".popsection\n");

Context context_new(Stack *stack, void (*entry)(void *argument), void *argument) {
  SavedFrame *frame = (SavedFrame *)stack - 1;
  *frame =
      (SavedFrame){.argument_in_r13 = argument, .entry_in_r12 = entry, .resume = context_begin};
  return (Context){frame};
}
