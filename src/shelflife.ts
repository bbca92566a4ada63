import { resolve } from 'node:path';
import pLimit from 'p-limit';
import pMap from 'p-map';
import { type Approve, covers } from './engine/approval.ts';
import type { Core } from './engine/core.ts';
import type { ExpireHandler } from './engine/outbox/outbox.ts';
import { Runtime } from './engine/runtime.ts';
import { countCap, status } from './engine/status.ts';
import type { Store } from './engine/store.ts';
import { sweep } from './engine/sweep.ts';
import { warnUnlessHeard } from './engine/warnings.ts';
import { toTrouble } from './engine/wording.ts';
import { Worker } from './engine/worker.ts';
import { sendAlerts } from './monitor/alerts.ts';
import { partitionSweeper } from './partitions/partition-sweeper.ts';
import { createPartitioned } from './partitions/partitioned.ts';
import { compilePolicies } from './policy/compile.ts';
import { ConfigError } from './policy/config-error.ts';
import { ShelflifeError } from './policy/error.ts';
import { fingerprintOf } from './policy/form.ts';
import { CALLBACK, checkedOptions, checkValue } from './policy/options.ts';
import type { Policy } from './policy/policy.ts';
import { validateConfig } from './policy/validate.ts';
import { createRecords } from './records/records.ts';
import type { PolicyUpdate, Shelf, ShelfOptions, UpdateOptions } from './shelf.ts';
import { EVENT, OPTIONS, TIMES } from './shelf-options.ts';
import { DEFAULT_STORE, openStore } from './stores/open-store.ts';

const cores = new WeakMap<object, Core>();

/** For shelflife's own commands and integrations, which need more than the public methods. */
export function coreOf<Name extends string>(shelf: Shelf<Name>): Core {
  const core = cores.get(shelf);
  if (!core) throw new ShelflifeError('USAGE', 'This is not a shelf.', { hint: 'Pass what shelflife() returned.' });
  return core;
}

function toStore(store: Store | string, baseDir: string): Store {
  if (typeof store === 'string') return openStore(store, baseDir);
  if (typeof store?.sweeper === 'function') return store;
  throw new ConfigError(['store'], 'This is not a store.', "Wrap your client, as in mongodb(client.db('app')).");
}

/**
 * Puts policies on a database. Nothing is connected, created or deleted until a method is called.
 *
 * @example
 * const shelf = shelflife({ store: mongodb(db), policies: { sessions: { expireAt: 'expiresAt' } } });
 * await shelf.start();
 */
export function shelflife<const Name extends string>(options: ShelfOptions<Name>): Shelf<Name> {
  const { store: given = DEFAULT_STORE, baseDir: base = '.', clock, ...rest } = options ?? {};
  checkedOptions({ baseDir: base, clock }, OPTIONS.shelflife);
  const baseDir = resolve(base);
  const config = validateConfig(rest);

  const store = toStore(given, baseDir);
  const core = new Runtime(
    {
      store,
      baseDir,
      clock,
      partitionSweeper,
      checkNative: async (...args) => (await import('./doctor/native-check.ts')).checkNative(...args),
      doubtWhere: async (...args) => (await import('./doctor/checks/where.ts')).doubtWhere(...args),
    },
    compilePolicies(config.policies, store.dialect, baseDir),
  );
  warnUnlessHeard(core.events);

  const stopAlerts = config.alerts && sendAlerts(core, config.alerts);
  const sweeps = new Set<Promise<unknown>>();
  const inTurn = pLimit(1);
  let worker: Worker | undefined;
  let started: Promise<void> | undefined;
  let closed: Promise<void> | undefined;

  /** The core, unless it is closed. */
  function ready(): Runtime {
    core.closing.throwIfAborted();
    return core;
  }

  /** `true` covers the policies as they are at the call, and not what `update` makes of them a moment later. */
  function pinned(approve: Approve | undefined): Approve | undefined {
    const policies = ready().policies();
    return approve === true ? policies.map(fingerprintOf) : approve;
  }

  async function setPaused(name: string, paused: boolean): Promise<void> {
    const policy = ready().policy(name).name;
    let changed = false;
    await core.ledger.updatePolicy(policy, (entry) => {
      changed = paused !== (entry.paused ?? false);
      return { ...entry, paused: paused || undefined };
    });
    if (changed)
      await core.history.add({ at: await core.clock.now(), policy, what: paused ? 'paused' : 'resumed', detail: '' });
    await worker?.notice(policy);
  }

  async function admit(policy: Policy, { approve }: UpdateOptions): Promise<PolicyUpdate> {
    try {
      const hold = await core.approvals.admit(policy, covers(approve, policy));
      if (hold) return { policy: policy.name, state: 'held', hold };
      await worker?.notice(policy.name);
      return { policy: policy.name, state: 'active', error: await core.checkNative(policy, false) };
    } catch (error) {
      return { policy: policy.name, state: 'failed', error: toTrouble(error) };
    }
  }

  const shelf: Shelf<Name> = {
    store,
    get policies() {
      return core.policies();
    },

    async sweep(sweepOptions = {}) {
      const approve = pinned(checkedOptions(sweepOptions, OPTIONS.sweep).approve);
      const running = sweep(core, { ...sweepOptions, approve });
      sweeps.add(running);
      return running.finally(() => sweeps.delete(running));
    },

    async start(how = {}) {
      const approve = pinned(checkedOptions(how, OPTIONS.start).approve);
      if (worker) {
        await started;
        return worker.grant(approve);
      }
      const starting = new Worker(core);
      worker = starting;
      started = starting.start(approve).catch(async (error: unknown) => {
        // Its first heartbeat may be written, and would keep leases from the others.
        await starting.stop();
        worker = undefined;
        if (!core.closing.aborted) core.fail(undefined, error);
        throw error;
      });
      await started;
    },

    close() {
      closed ??= (async () => {
        core.abort();
        await Promise.allSettled([worker?.stop(), ...sweeps]);
        await core.settled();
        await stopAlerts?.();
        await store.close();
      })();
      return closed;
    },

    async update(policies, updateOptions = {}) {
      checkedOptions(updateOptions, OPTIONS.update);
      const named = compilePolicies(validateConfig({ policies }).policies, store.dialect, baseDir);
      const edited = ready().book.update(named, updateOptions.replace);
      // Taken now, as `approve` must not cover what a later call puts under the same names.
      const own = named.map(({ name }) => core.policy(name));
      return inTurn(async () => {
        for (const policy of edited) core.approvals.noteEdit(policy);
        const updates = await pMap(own, (policy) => admit(policy, updateOptions), { concurrency: 8 });
        await worker?.follow();
        return updates;
      });
    },

    on(event, listener, how = {}) {
      checkValue('event', event, EVENT);
      checkValue('listener', listener, CALLBACK);
      return core.events.on(event, listener as (event: unknown) => unknown, checkedOptions(how, OPTIONS.on));
    },
    now: async () => new Date(await ready().clock.now()),

    guard: ((handle: unknown) => store.guard(handle, core)) as Shelf['guard'],
    records: (policy) => createRecords(core, policy),
    partitioned: (policy) => createPartitioned(core, policy),
    onExpire(name, handler) {
      const policy = ready().policy(name);
      checkValue('handler', handler, CALLBACK);
      const remove = core.outbox.addHandler(name, handler as ExpireHandler);
      // If this write fails, the next sweep or the worker makes it before deleting anything.
      core.track(core.settled().then(() => core.register(policy)));
      return remove;
    },

    status: async () => status(ready()),
    async forecast(name, times) {
      const sweeper = ready().sweeper(core.policy(name));
      checkValue('times', times, TIMES);
      const cap = countCap(core);
      const counts = await pMap(times, (time) => sweeper.count(Number(time), cap), { concurrency: 2 });
      return counts.map((count) => ({ count, atLeast: count >= cap }));
    },
    pause: (policy) => setPaused(policy, true),
    resume: (policy) => setPaused(policy, false),
    retry: async (policy) => (await import('./engine/outbox/parked.ts')).retryParked(ready(), policy),
    restore: async (policy, how = {}) =>
      (await import('./archive/restore.ts')).restore(ready(), policy, checkedOptions(how, OPTIONS.restore)),

    doctor: async (how = {}) =>
      (await import('./doctor/doctor.ts')).doctor(ready(), checkedOptions(how, OPTIONS.doctor)),
    explain: async (policy, id) => (await import('./doctor/explain.ts')).explain(ready(), policy, id),
    draftConfig: async () => (await (await import('./doctor/draft-config.ts')).draftConfig(ready())).text,
    plan: async (how = {}) => (await import('./doctor/plan.ts')).plan(ready(), checkedOptions(how, OPTIONS.plan)),
    async apply(how = {}) {
      const given = checkedOptions(how, OPTIONS.apply).approve;
      const approve = typeof given === 'function' ? given : pinned(given);
      return (await import('./doctor/apply.ts')).apply(ready(), { ...how, approve });
    },
  };
  cores.set(shelf, core);
  return shelf;
}
