import pMap from 'p-map';
import { describePolicy } from '../policy/describe.ts';
import { DAY } from '../policy/duration.ts';
import type { Policy } from '../policy/policy.ts';
import { isLive } from './lease.ts';
import type { PolicyEntry, WorkerEntry } from './ledger.ts';
import { barTo } from './permit.ts';
import type { PolicyStatus, Status } from './report.ts';
import type { Runtime } from './runtime.ts';
import type { Sweeper } from './sweeper.ts';
import { BEHIND } from './tenure.ts';
import { toTrouble } from './wording.ts';

/** Counts for show stop here. */
export const countCap = ({ store }: Runtime): number => (store.tuning.billed ? 1000 : 100_000);

/** Where the oldest overdue record cannot be had in one query, this gives a bound that is at least half its age. */
async function latenessOf(sweeper: Sweeper, now: number): Promise<number> {
  const earliest = (await sweeper.earliest({ cutoff: now })) ?? now + 1;
  if (earliest !== now) return Math.max(0, now - earliest);
  let age = 0;
  for (let older = 2 * BEHIND; older < 365 * DAY && (await sweeper.count(now - older, 1)) > 0; older *= 2) age = older;
  return age;
}

async function statusOf(
  core: Runtime,
  policy: Policy,
  entry: PolicyEntry,
  owner: WorkerEntry | undefined,
): Promise<PolicyStatus> {
  const reported = owner?.reports.find((report) => report.policy === policy.name);
  const known = {
    policy: policy.name,
    description: describePolicy(policy),
    worker: owner && entry.owner,
    lastSuccess: reported?.lastSuccess,
    removed: reported?.removed,
    recentLateness: reported?.recentLateness,
  };
  try {
    const sweeper = core.sweeper(policy);
    const { hold } = await core.review(policy);
    const now = await core.clock.now();
    const backlog = hold?.count ?? (await sweeper.count(now, countCap(core)));
    const lateness = backlog > 0 ? await latenessOf(sweeper, now) : 0;
    const outbox = core.feeds(policy, entry) ? await core.outbox.depth(policy) : undefined;
    const bar = barTo(policy, entry, now);
    const troubled = reported?.state === 'failed' || reported?.state === 'blocked' ? reported.state : undefined;
    return {
      ...known,
      // A harmless policy that has not run yet is not held: it approves itself.
      state: hold ? 'held' : entry.paused ? 'paused' : (troubled ?? (bar === 'waiting' ? bar : 'active')),
      backlog,
      backlogAtLeast: !hold && backlog >= countCap(core),
      lateness,
      outbox,
      hold,
      error: reported?.error,
    };
  } catch (error) {
    return {
      ...known,
      state: 'failed',
      backlog: undefined,
      backlogAtLeast: false,
      lateness: undefined,
      error: toTrouble(error),
    };
  }
}

export function isBehind({ state, lateness = 0 }: PolicyStatus): boolean {
  return state === 'active' && lateness > BEHIND;
}

/** Read-only, and a few queries a policy. */
export async function status(core: Runtime): Promise<Status> {
  await core.settled();
  const [snapshot, now, realNow] = await Promise.all([core.ledger.snapshot(), core.clock.now(), core.realClock.now()]);
  const live = new Map([...snapshot.workers].filter(([, worker]) => isLive(worker, realNow)));
  const policies = await pMap(
    core.policies(),
    (policy) => {
      const entry = snapshot.policies.get(policy.name) ?? {};
      return statusOf(core, policy, entry, live.get(entry.owner ?? ''));
    },
    { concurrency: 8 },
  );
  const workers = [...live].map(([id, { host, pid, startedAt, seenAt }]) => {
    const owned = [...snapshot.policies].filter(([, { owner }]) => owner === id).map(([name]) => name);
    return { id, host, pid, startedAt, seenAt, policies: owned };
  });
  return {
    ok: policies.every((one) => !one.hold && !one.error && !one.outbox?.parked && !isBehind(one)),
    store: core.store.label,
    now,
    policies,
    workers: workers.sort((a, b) => a.startedAt - b.startedAt),
    history: await core.history.read(now),
  };
}
