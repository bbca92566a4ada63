import type { PolicyStatus, Status } from '../engine/report.ts';
import { MINUTE, SECOND } from '../policy/duration.ts';
import type { Policy } from '../policy/policy.ts';
import { type Answer, cached } from './cached.ts';
import { type Monitored, overhear } from './monitored.ts';

export type LiveStatus = () => Promise<Answer<Status>>;

const LIFE = 2 * SECOND;
const BILLED_LIFE = 15 * MINUTE;

const shared = new WeakMap<Monitored, LiveStatus>();

function follow(shelf: Monitored): LiveStatus {
  /** What this process's worker has said since the database was last asked. It costs nothing, and is newer. */
  const news = new Map<string, Partial<PolicyStatus>>();
  const note = (policy: string, fields: Partial<PolicyStatus>): void =>
    void news.set(policy, { ...news.get(policy), ...fields });
  const { billed } = shelf.store.tuning;
  let windowed = new Set<string>();
  const on = overhear(shelf);
  on('state', ({ policy, state, hold, error }) => note(policy, { state, hold, error }));
  on('pulse', ({ policy, lateness, lastSuccess }) => {
    if (lastSuccess === undefined) return;
    note(policy, { lastSuccess });
    // With a `window`, a pulse counts from when that opened, and not from the oldest deadline.
    if (!billed || windowed.has(policy)) return;
    note(policy, lateness > 0 ? { lateness } : { lateness, backlog: 0, backlogAtLeast: false });
  });

  let policies: readonly Policy[] | undefined;
  let read: LiveStatus;
  return async () => {
    if (policies !== shelf.policies) {
      policies = shelf.policies;
      windowed = new Set(policies.filter(({ window }) => window).map(({ name }) => name));
      read = cached(billed ? BILLED_LIFE : LIFE, () => {
        news.clear();
        return shelf.status();
      });
    }
    const answer = await read();
    if (answer.error) return answer;
    const current = answer.value.policies.map((policy) => ({ ...policy, ...news.get(policy.policy) }));
    return { value: { ...answer.value, policies: current } };
  };
}

/** The shelf's status, cheap to ask for at any rate. Metrics, health and the dashboard share one reading. */
export function liveStatus(shelf: Monitored): LiveStatus {
  const status = shared.get(shelf) ?? follow(shelf);
  shared.set(shelf, status);
  return status;
}
