// `_shelflife` holds the approvals and the outbox. Through a guard it can be neither read nor written.
import { ShelflifeError } from '../../../policy/error.ts';
import { OWN } from '../rtdb-keys.ts';
import { isNode, shaped } from '../rtdb-values.ts';
import type { Path } from './coverage.ts';
import { below } from './stamping.ts';

function refusal(): ShelflifeError {
  return new ShelflifeError(
    'UNSUPPORTED',
    `This write would replace /${OWN}, which holds the approvals, and expired records that are yet to be delivered.`,
    { hint: 'Write your own nodes, as with update() on the root. To erase everything, use the unguarded reference.' },
  );
}

/** Refuses a write to the root, or to shelflife's own node. */
export function spareOwnNode([first = OWN]: Path): void {
  if (first === OWN) throw refusal();
}

/** Makes a transaction's function at the root blind to shelflife's own node, which stays as it is. */
export function aroundOwnNode(update: (current: unknown) => unknown): (current: unknown) => unknown {
  return (current) => {
    const own = below(current, [OWN]);
    const next = update(own ? shaped(Object.entries(current as object).filter(([key]) => key !== OWN)) : current);
    if (next === undefined) return undefined;
    if (next !== null && (!isNode(next) || OWN in next)) throw refusal();
    return own ? { ...next, [OWN]: own } : next;
  };
}
