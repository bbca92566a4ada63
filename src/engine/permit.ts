import { untilOpen } from '../policy/pace.ts';
import type { Policy } from '../policy/policy.ts';
import { isApproved } from './approval.ts';
import type { PolicyEntry } from './ledger.ts';

export type Bar = 'held' | 'paused' | 'waiting';

/** What keeps a policy from deleting at `now`. */
export function barTo(policy: Policy, entry: PolicyEntry, now: number): Bar | undefined {
  if (!isApproved(entry, policy)) return 'held';
  if (entry.paused) return 'paused';
  return policy.window && untilOpen(policy.window, now, policy.timeZone) > 0 ? 'waiting' : undefined;
}
