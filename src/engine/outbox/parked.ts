import { ShelflifeError } from '../../policy/error.ts';
import { isApproved } from '../approval.ts';
import type { Core } from '../core.ts';
import type { EntryState, Head, Item } from './entry.ts';
import { openOutbox } from './policy-outbox.ts';
import type { QueueView } from './queue-view.ts';

export interface ParkedRecord {
  readonly eventId: string;
  readonly id: string;
  readonly collection: string;
  /** Why it last failed. */
  readonly error: string;
}

/** Visits each entry in a state, and gives the number of their records. */
async function each(
  core: Core,
  policy: string,
  state: EntryState,
  visit: (items: Item[], head: Head, view: QueueView) => Promise<void> | void,
): Promise<number> {
  const { view } = await openOutbox(core, core.policy(policy).name);
  await view.refresh();
  let count = 0;
  for (const head of view.heads().filter((one) => one.state === state)) {
    const items = (await view.items(head)) ?? [];
    if (items.length > 0) await visit(items, head, view);
    count += items.length;
  }
  return count;
}

export async function listParked(core: Core, policy: string): Promise<ParkedRecord[]> {
  const parked: ParkedRecord[] = [];
  await each(core, policy, 'parked', (items) => {
    for (const { eventId, id, collection, error = '' } of items) parked.push({ eventId, id, collection, error });
  });
  return parked;
}

/** Puts parked records back in line, and says how many. */
export function retryParked(core: Core, policy: string): Promise<number> {
  return each(core, policy, 'parked', async (items, head, view) => {
    const afresh = items.map(({ failures: _failures, error: _error, ...item }) => item);
    await view.add(afresh, 'ready', await core.clock.now());
    await view.drop(head);
  });
}

/** Gives up on parked records, and says how many. */
export function discardParked(core: Core, policy: string): Promise<number> {
  return each(core, policy, 'parked', (_, head, view) => view.drop(head));
}

/** Records that the policy's handler is gone for good, and lets go of the records that waited only for it. */
export async function forgetHandler(core: Core, name: string): Promise<number> {
  const policy = core.policy(name);
  const [{ workers }, now] = await Promise.all([core.ledger.snapshot(), core.clock.now()]);
  const entry = await core.ledger.policy(name);
  const { approved } = entry;
  const handling = [...workers.values()].find(
    ({ until, handles }) => until > now && approved !== undefined && handles.includes(approved.fingerprint),
  );
  if (handling || core.outbox.hasHandler(name)) {
    const where = handling ? `process ${handling.pid} on ${handling.host}` : 'this process';
    throw new ShelflifeError('USAGE', `The handler of "${name}" is still running, in ${where}.`, {
      hint: 'Remove the call to onExpire and restart that program first.',
    });
  }
  await core.ledger.updatePolicy(name, ({ handler: _handler, ...rest }) => rest);
  // With nothing else to feed, the policy goes back to its fast path, and no courier would come for the rest.
  const unfed =
    isApproved(entry, policy) && !policy.archive && !policy.webhook && !(policy.kind === 'field' && policy.cascade);
  let dropped = 0;
  for (const state of unfed ? (['unhandled', 'ready', 'parked', 'moving'] as const) : (['unhandled'] as const)) {
    dropped += await each(core, name, state, (_, head, view) => view.drop(head));
  }
  return dropped;
}
