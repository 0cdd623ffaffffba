#include "fuzz/campaign/ledger.h"

// Neighbours join, so there are never more stretches than workers.
void ledger_add(Ledger *ledger, const Stretch *stretch, Arena *arena) {
  Stretch joined = *stretch;
  for (int i = ledger->ahead.count - 1; i >= 0; i--) {
    Stretch *other = &ledger->ahead.items[i];
    if (other->end != stretch->first && other->first != stretch->end) continue;
    if (other->end == stretch->first)
      joined.first = other->first;
    else
      joined.end = other->end;
    totals_add(&joined.totals, &other->totals);
    *other = ledger->ahead.items[--ledger->ahead.count];
  }
  if (joined.first != ledger->settled) {
    LIST_PUSH(arena, &ledger->ahead, joined);
    return;
  }
  ledger->settled = joined.end;
  totals_add(&ledger->totals, &joined.totals);
}

Totals ledger_sum(const Ledger *ledger) {
  Totals sum = ledger->totals;
  LIST_EACH (const Stretch, stretch, ledger->ahead) totals_add(&sum, &stretch->totals);
  return sum;
}
