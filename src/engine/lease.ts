import { createHash } from 'node:crypto';
import type { WorkerEntry } from './ledger.ts';
import type { Tuning } from './store.ts';

/** How often a worker renews its entry, and how long the entry holds its leases, in milliseconds. */
export function leaseTimes({ billed }: Tuning): { renew: number; life: number } {
  return billed ? { renew: 30_000, life: 75_000 } : { renew: 2500, life: 8000 };
}

/** An entry from the future is left from before the clock was set back, and must not hold leases until then. */
export function isLive({ seenAt, until }: WorkerEntry, now: number): boolean {
  return now < until && now > seenAt - (until - seenAt);
}

/**
 * The worker that should hold a policy's lease. All workers reach the same answer without talking, policies spread
 * evenly, and few move when a worker comes or goes (rendezvous hashing). One that has the handler comes first.
 */
export function preferredOwner(fingerprint: string, live: ReadonlyMap<string, WorkerEntry>): string | undefined {
  let best = { id: undefined as string | undefined, rank: '' };
  for (const [id, { runs, handles }] of live) {
    if (!runs.includes(fingerprint)) continue;
    const rank =
      Number(handles.includes(fingerprint)) +
      createHash('sha256')
        .update(id + fingerprint)
        .digest('hex');
    if (rank > best.rank) best = { id, rank };
  }
  return best.id;
}
