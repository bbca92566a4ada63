import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { parseDuration } from '../policy/duration.ts';
import type { Policy } from '../policy/policy.ts';
import { type Approve, covers } from './approval.ts';
import { Drain } from './drain.ts';
import type { PolicyReport, SweepReport } from './report.ts';
import type { Runtime } from './runtime.ts';
import type { Usage } from './store.ts';
import { findStuck } from './stuck.ts';
import { retry, unlessAborted } from './waiting.ts';
import { toTrouble } from './wording.ts';

export interface SweepOptions {
  /** Approves held policies: all of them, or those with these fingerprints. */
  approve?: Approve;
  /** Counts what would go, and writes nothing. */
  dryRun?: boolean;
  /** Ends the sweep cleanly after this long, as in `'50s'`. */
  budget?: string;
  /** Ends the sweep cleanly: the steps in flight finish. */
  signal?: AbortSignal;
}

type Draft = { -readonly [K in keyof PolicyReport]: PolicyReport[K] };

interface Sweep {
  readonly core: Runtime;
  readonly options: SweepOptions;
  readonly signal: AbortSignal;
  /** Runs work that deletes nothing: a few at a time, retried, and abandoned when the sweep is stopped. */
  look<T>(work: () => Promise<T>): Promise<T>;
}

const LOOKS_AT_ONCE = 8;
const PATIENCE = 3000;
/** How long a stopped sweep goes on counting what it leaves. */
const LAST_COUNT = 2000;

async function rehearse({ core, options, look }: Sweep, policy: Policy, report: Draft): Promise<void> {
  const { hold } = await look(() => core.review(policy));
  const { count, children } = hold ?? (await look(() => core.wouldRemove(policy, Number.POSITIVE_INFINITY)));
  report.left = count;
  if (children > 0) report.children = children;
  if (hold && !covers(options.approve, policy)) Object.assign(report, { state: 'held', hold });
  else if ((await look(() => core.ledger.policy(policy.name))).paused) report.state = 'paused';
  report.error = await look(() => core.checkNative(policy, true));
}

async function countLeft({ core }: Sweep, policy: Policy, report: Draft, cutoff: number): Promise<void> {
  const { billed } = core.store.tuning;
  const sweeper = core.sweeper(policy);
  const cap = billed ? 10_000 : 1_000_000;
  const count = async (): Promise<number> => {
    if (report.state !== 'done') return sweeper.count(Math.min(cutoff, await core.clock.now()), cap);
    // A trigger can quietly keep a row, so a finished pass is checked where that is free.
    const earliest = billed ? undefined : await sweeper.earliest({ cutoff });
    return earliest === undefined || earliest > cutoff ? 0 : sweeper.count(cutoff, cap);
  };
  report.left = await unlessAborted(count(), AbortSignal.timeout(LAST_COUNT)).catch(() => undefined);
  if ((report.left ?? 0) >= cap) report.leftAtLeast = true;
}

async function perform(sweep: Sweep, policy: Policy, report: Draft): Promise<void> {
  const { core, options, signal, look } = sweep;
  const hold = await look(() => core.approvals.admit(policy, covers(options.approve, policy)));
  if (hold) {
    Object.assign(report, { state: 'held', hold, left: hold.count });
    return;
  }
  const entry = await look(() => core.register(policy));
  await look(() => core.prepare(policy));
  report.error = await look(() => core.checkNative(policy, false));

  const courier = core.feeds(policy, entry) && !entry.paused ? core.outbox.courier(policy) : undefined;
  const drain = new Drain(core, policy, { signal });
  try {
    const end = await drain.run();
    report.state = end === 'lost' ? 'stopped' : end;
    if (end === 'held') report.hold = (await look(() => core.review(policy))).hold;
    await courier?.drain(signal);
  } finally {
    await courier?.stop();
    report.removed = drain.removed;
    if (drain.partitions.length > 0) report.partitions = drain.partitions;
  }
  await countLeft(sweep, policy, report, drain.cutoff);
}

async function sweepPolicy(sweep: Sweep, policy: Policy): Promise<PolicyReport> {
  const { core, options, signal, look } = sweep;
  const report: Draft = { policy: policy.name, state: 'done', removed: 0, left: undefined, stuck: [] };
  try {
    await (options.dryRun ? rehearse : perform)(sweep, policy, report);
    report.stuck = await look(() => findStuck(core, policy));
  } catch (error) {
    if (!signal.aborted || error !== signal.reason) {
      Object.assign(report, { state: 'failed', error: toTrouble(error) });
    } else if (report.left === undefined) {
      report.state = 'stopped';
      await countLeft(sweep, policy, report, Number.POSITIVE_INFINITY);
    }
  }
  return report;
}

function billedSince(before: Usage, after: Usage, planned: number): Usage {
  return {
    reads: after.reads - before.reads + planned,
    writes: after.writes - before.writes,
    deletes: after.deletes - before.deletes + planned,
  };
}

/** One pass over every policy. Rejects only if the database cannot be reached at all. */
export async function sweep(core: Runtime, options: SweepOptions): Promise<SweepReport> {
  const started = performance.now();
  const { dryRun = false, budget } = options;
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = budget === undefined ? undefined : setTimeout(abort, Math.min(parseDuration(budget), 2 ** 31 - 1));
  const signal = AbortSignal.any([stop.signal, core.closing, ...(options.signal ? [options.signal] : [])]);
  setMaxListeners(0, signal);
  const limit = pLimit(LOOKS_AT_ONCE);
  const look = <T>(work: () => Promise<T>): Promise<T> =>
    unlessAborted(limit(retry<T>, work, { within: PATIENCE, signal }), signal);

  try {
    const before = core.store.usage?.();
    await core.settled();
    const now = await retry(() => core.clock.cutoff(), { within: PATIENCE, signal: new AbortController().signal });
    const policies = await Promise.all(core.policies().map((one) => sweepPolicy({ core, options, signal, look }, one)));
    // A fault that keeps the history from expiring shows in the policies' own reports.
    if (!dryRun && policies.some(({ state }) => state === 'done'))
      await core.history.expire(now).catch(() => undefined);

    const sum = (figure: (report: PolicyReport) => number): number =>
      policies.reduce((all, one) => all + figure(one), 0);
    const after = core.store.usage?.();
    const planned = dryRun ? sum(({ left = 0, children = 0 }) => left + children) : 0;
    const report: SweepReport = {
      ok: policies.every(
        ({ state, error, stuck }) => state !== 'held' && !error && !stuck.some((one) => one.attention),
      ),
      dryRun,
      removed: sum(({ removed }) => removed),
      took: Math.round(performance.now() - started),
      policies,
      ...(before && after && { usage: billedSince(before, after, planned) }),
    };
    core.events.emit('swept', report);
    return report;
  } catch (error) {
    core.fail(undefined, error);
    throw error;
  } finally {
    clearTimeout(timer);
    // Alerts are on their way, and a serverless host freezes the process once the sweep has returned.
    await core.settled();
  }
}
