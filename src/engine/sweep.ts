import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { parseDuration } from '../policy/duration.ts';
import type { Policy } from '../policy/policy.ts';
import { type Approve, covers } from './approval.ts';
import { Drain, type DrainEnd } from './drain.ts';
import type { Courier } from './outbox/outbox.ts';
import type { Hold, PolicyReport, SweepReport, Trouble } from './report.ts';
import type { Runtime } from './runtime.ts';
import type { Usage } from './store.ts';
import { findStuck } from './stuck.ts';
import { rest, retry, unlessAborted } from './waiting.ts';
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
  /** Aborts a little after `signal`, which leaves time to say how things stand. */
  readonly lastCall: AbortSignal;
  /** Runs work that deletes nothing: a few at a time, retried, and abandoned on `until`, which is `signal` by default. */
  look<T>(work: () => Promise<T>, until?: AbortSignal): Promise<T>;
}

const LOOKS_AT_ONCE = 8;
const PATIENCE = 3000;
/** How long a sweep goes on counting what it leaves. */
const LAST_COUNT = 2000;

/** Without this, a sweep whose budget is always too short for the count would pass for one that is making progress. */
const UNCOUNTED: Trouble = {
  code: 'HELD',
  message: 'This policy is held, and the sweep ended before it had counted what would go.',
  hint: 'Run `shelflife plan` to see that, and `shelflife apply` to approve it.',
};

async function rehearse({ core, options, look }: Sweep, policy: Policy, report: Draft): Promise<void> {
  const { hold } = await look(() => core.review(policy));
  const { count, children } = hold ?? (await look(() => core.wouldRemove(policy, Number.POSITIVE_INFINITY)));
  report.left = count;
  if (children > 0) report.children = children;
  if (hold && !covers(options.approve, policy)) Object.assign(report, { state: 'held', hold });
  else if ((await look(() => core.ledger.policy(policy.name))).paused) report.state = 'paused';
  report.error = await look(() => core.checkNative(policy, true));
}

async function countLeft({ core, lastCall }: Sweep, policy: Policy, report: Draft, cutoff: number): Promise<void> {
  const { billed } = core.store.tuning;
  const sweeper = core.sweeper(policy);
  const cap = billed ? 10_000 : 1_000_000;
  const count = async (): Promise<number> => {
    if (report.state !== 'done') return sweeper.count(Math.min(cutoff, await core.clock.now()), cap);
    // A trigger can quietly keep a row, so a finished pass is checked where that is free.
    const earliest = billed ? undefined : await sweeper.earliest({ cutoff });
    return earliest === undefined || earliest > cutoff ? 0 : sweeper.count(cutoff, cap);
  };
  const counting = unlessAborted(count(), lastCall);
  report.left = await unlessAborted(counting, AbortSignal.timeout(LAST_COUNT)).catch(() => undefined);
  if ((report.left ?? 0) >= cap) Object.assign(report, { left: cap, leftAtLeast: true });
}

/** What was removed before a failure is still delivered. A slow receiver slows the sweep, and does not fail it. */
async function drainThrough(
  { core, signal }: Sweep,
  policy: Policy,
  drain: Drain,
  courier: Courier,
): Promise<DrainEnd> {
  const emptied = async (): Promise<boolean> => {
    await courier.drain(signal);
    const { waiting, parked } = await core.outbox.depth(policy);
    return signal.aborted || waiting + parked === 0;
  };
  for (let before = -1; ; before = drain.removed) {
    try {
      return await drain.run();
    } catch (error) {
      const room = await emptied().catch(() => false);
      if (!room || toTrouble(error).code !== 'OUTBOX_FULL' || drain.removed === before) throw error;
    }
  }
}

async function perform(sweep: Sweep, policy: Policy, report: Draft): Promise<void> {
  const { core, options, signal, look } = sweep;
  let held = false;
  const admit = (): Promise<Hold | undefined> =>
    core.approvals.admit(policy, covers(options.approve, policy), () => {
      held = true;
    });
  const hold = await look(admit).catch((error: unknown) => {
    if (held) Object.assign(report, { state: 'held', error: UNCOUNTED });
    throw error;
  });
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
    const end = await (courier ? drainThrough(sweep, policy, drain, courier) : drain.run());
    report.state = end === 'lost' ? 'stopped' : end;
    if (end === 'held') report.hold = (await look(() => core.review(policy))).hold;
    await courier?.drain(signal);
    // Deliveries may be left for the next sweep.
    if (courier && signal.aborted && end === 'done') report.state = 'stopped';
  } finally {
    await courier?.stop();
    report.removed = drain.removed;
    if (drain.partitions.length > 0) report.partitions = drain.partitions;
  }
  await countLeft(sweep, policy, report, drain.cutoff);
}

async function sweepPolicy(sweep: Sweep, policy: Policy): Promise<PolicyReport> {
  const { core, options, signal, lastCall, look } = sweep;
  const report: Draft = { policy: policy.name, state: 'done', removed: 0, left: undefined, stuck: [] };
  const stopped = async (error: unknown): Promise<void> => {
    if (!signal.aborted || error !== signal.reason) throw error;
    if (report.left !== undefined || report.state === 'held') return;
    report.state = 'stopped';
    await countLeft(sweep, policy, report, Number.POSITIVE_INFINITY);
  };
  try {
    await (options.dryRun ? rehearse : perform)(sweep, policy, report).catch(stopped);
    // Also after a stop, as a sweep on a schedule may use up its budget every time.
    report.stuck = await look(() => findStuck(core, policy), lastCall);
  } catch (error) {
    if (!lastCall.aborted || error !== lastCall.reason)
      Object.assign(report, { state: 'failed', error: toTrouble(error) });
  }
  return report;
}

/** A sweep's two signals. `AbortSignal.any` would leave a trace of each sweep on the shelf's own, for good. */
function signalsOf(
  core: Runtime,
  { budget, signal }: SweepOptions,
): Pick<Sweep, 'signal' | 'lastCall'> & { end(): void } {
  const time = budget === undefined ? undefined : parseDuration(budget);
  const [stop, lastCall] = [new AbortController(), new AbortController()];
  setMaxListeners(0, stop.signal, lastCall.signal);
  const abort = (): void => stop.abort();
  const causes = signal ? [core.closing, signal] : [core.closing];
  stop.signal.addEventListener('abort', () => void rest(LAST_COUNT, lastCall.signal).then(() => lastCall.abort()));
  for (const cause of causes) cause.addEventListener('abort', abort);
  if (causes.some(({ aborted }) => aborted)) abort();
  if (time !== undefined) void rest(time, stop.signal).then(abort);
  return {
    signal: stop.signal,
    lastCall: lastCall.signal,
    end() {
      for (const cause of causes) cause.removeEventListener('abort', abort);
      lastCall.abort();
      abort();
    },
  };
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
  const { dryRun = false } = options;
  const { signal, lastCall, end } = signalsOf(core, options);
  const limit = pLimit(LOOKS_AT_ONCE);
  const look = <T>(work: () => Promise<T>, until = signal): Promise<T> =>
    unlessAborted(limit(retry<T>, work, { within: PATIENCE, signal: until }), until);

  try {
    const before = core.store.usage?.();
    await core.settled();
    const now = await retry(() => core.clock.cutoff(), { within: PATIENCE, signal: new AbortController().signal });
    const policies = await Promise.all(
      core.policies().map((one) => sweepPolicy({ core, options, signal, lastCall, look }, one)),
    );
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
    end();
    // Alerts are on their way, and a serverless host freezes the process once the sweep has returned.
    await core.settled();
  }
}
