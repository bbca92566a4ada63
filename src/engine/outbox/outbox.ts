import type { ShelflifeError } from '../../policy/error.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Core } from '../core.ts';
import type { Remover } from '../sweeper.ts';
import type { RunningCourier } from './courier.ts';
import type { PolicyOutbox } from './policy-outbox.ts';

/** A record that has been removed. */
export interface ExpiredRecord<T = Record<string, unknown>> {
  /** The same each time that this removal is delivered. Use it to skip repeats. */
  readonly eventId: string;
  /** The record's id, as text. */
  readonly id: string;
  /** The collection, table, path or partition that it was in. */
  readonly collection: string;
  readonly deadline: Date;
  /** The version that was removed, in the driver's own types. */
  readonly data: T;
  /**
   * That version is gone, but a crash or a race hid whether shelflife removed it, or the application deleted or
   * replaced it. Only ever true on a standalone MongoDB and on the Realtime Database.
   */
  readonly uncertain: boolean;
}

/** Gets removed records in batches, at least once. To have them again later, throw or reject. */
export type ExpireHandler<T = Record<string, unknown>> = (records: readonly ExpiredRecord<T>[]) => unknown;

/** Delivers one policy's outbox in the background, from when it is made until it is stopped. */
export interface Courier {
  /** Why deliveries are failing at present. */
  readonly trouble: ShelflifeError | undefined;
  /** Resolves when all that can be delivered now has been, or on `signal`. Rejects if a delivery is left failing. */
  drain(signal: AbortSignal): Promise<void>;
  /** Finishes the delivery in hand. Never rejects. */
  stop(): Promise<void>;
}

/** The engine's view of the outbox. The engine decides which policies use it, and records that a handler exists. */
export interface Outbox {
  addHandler(policy: string, handler: ExpireHandler): () => void;
  hasHandler(policy: string): boolean;
  /**
   * Removes records into the outbox, in place of the sweeper's fast path. When the outbox is full, a step waits
   * briefly for room and then throws `OUTBOX_FULL`.
   */
  remover(policy: Policy): Promise<Remover>;
  courier(policy: Policy): Courier;
  depth(policy: Policy): Promise<{ waiting: number; parked: number }>;
  /** How many children a cascade would remove with the records that are expired at `cutoff`, counted up to `cap`. */
  countChildren(policy: Policy, cutoff: number, cap: number): Promise<number>;
}

/** One policy's courier, and how many sweeps and workers are using it. */
interface Shared {
  users: number;
  readonly running: Promise<RunningCourier>;
  stopped?: Promise<void>;
}

/** Every start-up makes one of these, so all that it does is loaded on first use. */
export function createOutbox(core: Core): Outbox {
  const handlers = new Map<string, readonly { handler: ExpireHandler }[]>();
  const removers = new WeakMap<Policy, Remover>();
  const couriers = new Map<string, Shared>();
  const handlersOf = (name: string): ExpireHandler[] => (handlers.get(name) ?? []).map(({ handler }) => handler);
  const open = async (name: string): Promise<PolicyOutbox> =>
    (await import('./policy-outbox.ts')).openOutbox(core, name);

  // Apart from `share`, whose variables would chain each courier to all those before it.
  async function start(policy: Policy, after: Promise<void> | undefined): Promise<RunningCourier> {
    await after;
    const [{ RunningCourier }, outbox] = await Promise.all([import('./courier.ts'), open(policy.name)]);
    return new RunningCourier(outbox, policy, () => handlersOf(policy.name));
  }

  function share(policy: Policy): Shared {
    const before = couriers.get(policy.name);
    if (before && before.users > 0) return before;
    const shared = { users: 0, running: start(policy, before?.stopped) };
    couriers.set(policy.name, shared);
    return shared;
  }

  return {
    addHandler(name, handler) {
      const added = { handler };
      handlers.set(name, [...(handlers.get(name) ?? []), added]);
      return () => void handlers.set(name, handlers.get(name)?.filter((one) => one !== added) ?? []);
    },

    hasHandler: (name) => handlersOf(name).length > 0,

    async remover(policy) {
      // What a step moves before the courier is up would be nobody's, and the archive would go unchecked.
      await couriers.get(policy.name)?.running.catch(() => undefined);
      const remover =
        removers.get(policy) ?? (await (await import('./remover.ts')).createRemover(await open(policy.name), policy));
      removers.set(policy, remover);
      return remover;
    },

    courier(policy) {
      const shared = share(policy);
      shared.users++;
      let running: RunningCourier | undefined;
      let using = true;
      const started = shared.running.then(
        (courier) => {
          running = Object.assign(courier, { policy });
        },
        () => undefined,
      );
      return {
        get trouble() {
          return running?.trouble;
        },
        drain: async (signal) => (await shared.running).drain(signal),
        async stop() {
          if (using && --shared.users === 0) shared.stopped = started.then(() => running?.stop());
          using = false;
          await shared.stopped;
        },
      };
    },

    async depth({ name }) {
      const { view } = await open(name);
      await view.refresh();
      const parked = view.total('count', 'parked');
      return { waiting: view.total('count') - parked, parked };
    },

    async countChildren(policy, cutoff, cap) {
      if (policy.kind !== 'field' || !policy.cascade) return 0;
      return (await import('./cascade.ts')).countChildren(await core.store.outbox(), policy, cutoff, cap);
    },
  };
}
