import type { FieldPolicy, Policy } from '../policy/policy.ts';
import type { PolicyConfig } from '../policy/schema.ts';
import type { Review } from './approval.ts';
import type { DatabaseClock } from './clock.ts';
import type { Events } from './events.ts';
import type { Ledger } from './ledger.ts';
import type { Outbox } from './outbox/outbox.ts';
import type { Store } from './store.ts';
import type { Sweeper } from './sweeper.ts';

/** What one `shelflife()` shares among its worker, guards, records and checks. */
export interface Core {
  readonly store: Store;
  readonly clock: DatabaseClock;
  readonly events: Events;
  readonly ledger: Ledger;
  readonly outbox: Outbox;
  /** The folder of the config file, or the working directory. */
  readonly baseDir: string;

  /** `shelf.update()` replaces this array and its changed policies, so a cache can go by their identity. */
  policies(): readonly Policy[];
  /** Throws if there is no such policy. */
  policy(name: string): Policy;
  /** The field policies whose `collection` is exactly this. The same array until the policies change. */
  covering(collection: string): readonly FieldPolicy[];
  sweeper(policy: Policy): Sweeper;
  /** Adds policies that a schema declares. One of the shelf's own, with that name or on that field, wins over them. */
  declare(configs: Readonly<Record<string, PolicyConfig>>): void;
  /** Calls `changed` as soon as the policies have changed, until the returned function is called. */
  onUpdate(changed: () => void): () => void;

  /** Read-only: whether the policy may delete, and what it would remove. */
  review(policy: Policy): Promise<Review>;
  /** Approves the policy as it stands, and creates its index. */
  approve(policy: Policy): Promise<void>;
  /**
   * Makes way for a write: removes those of the records that are expired, through the outbox if the policy has one.
   * If it has none, `remove` may stand in for the store's delete, as it must inside the user's transaction.
   * Throws `HELD` if the approved form would not remove them so, and the policy cannot approve itself.
   */
  evict(policy: FieldPolicy, ids: readonly unknown[], remove?: (cutoff: number) => Promise<number>): Promise<number>;
  /** For a write that meets an expired record: throws `HELD` if the policy is not approved and cannot approve itself. */
  requireApproval(policy: FieldPolicy): Promise<void>;
  /** Whether a record that the policy removes must go through the outbox, so that a write may not simply replace it. */
  feedsOutbox(policy: Policy): boolean | Promise<boolean>;
  /** Call after each write through shelflife. It gives a promise, which never rejects, only for `cleanOnWrite`. */
  wrote(policy: FieldPolicy): Promise<void> | undefined;
  /** Sweeps, the worker's start and `close` wait for this work. Its failure is left to its own caller. */
  track(work: Promise<unknown>): void;
  /** Has `close` call this, for timers and listeners. Gives the function that takes it back. */
  onClose(release: () => void): () => void;
}
