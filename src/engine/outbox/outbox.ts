import type { ShelflifeError } from '../../policy/error.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Core } from '../core.ts';
import type { Remover } from '../sweeper.ts';

export interface ExpiredRecord<T = Record<string, unknown>> {
  readonly eventId: string;
  readonly data: T;
}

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

export function createOutbox(_core: Core): Outbox {
  const unbuilt = (): never => {
    throw new Error('PLACEHOLDER');
  };
  return {
    addHandler: unbuilt,
    hasHandler: () => false,
    remover: unbuilt,
    courier: unbuilt,
    depth: unbuilt,
    countChildren: unbuilt,
  };
}
