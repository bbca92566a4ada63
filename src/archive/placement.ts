import type { Core } from '../engine/core.ts';
import { batches, sizeOf } from '../engine/outbox/entry.ts';
import { ENTRY_BYTES, type Insertion, type OutboxStore, type Version } from '../engine/outbox/outbox-store.ts';
import { partitionNamed } from '../partitions/period.ts';
import { compilePolicies } from '../policy/compile.ts';
import { deadlineAfter } from '../policy/deadline.ts';
import { type Lifetime, parseLifetime } from '../policy/duration.ts';
import { ShelflifeError, toShelflifeError } from '../policy/error.ts';
import { deadlineOf } from '../policy/expiry.ts';
import type { FieldPolicy, Policy } from '../policy/policy.ts';
import { isWritable, LEAST_MILLIS, writeTime } from '../policy/time-format.ts';
import { validateConfig } from '../policy/validate.ts';
import type { Refused, RestoreOptions } from './restore.ts';

/** `same`: it is there already, as after an earlier restore. `taken`: another record has its id or a unique key. */
export type Placed = 'inserted' | 'same' | 'taken' | 'refused';

const MOST_REASONS = 20;
const AT_ONCE = 500;

/** Puts archived records into the database, unless they would overwrite a record or expire again at once. */
export class Placement {
  readonly #core: Core;
  readonly #store: OutboxStore;
  readonly #policy: Policy;
  readonly #ttl: Lifetime | undefined;
  readonly #dryRun: boolean;
  readonly #refused = new Map<string, { count: number; ids: string[]; hint: string }>();

  constructor(core: Core, store: OutboxStore, policy: Policy, { ttl, into, dryRun = false }: RestoreOptions) {
    this.#core = core;
    this.#store = store;
    this.#policy = policy;
    this.#ttl = ttl === undefined ? undefined : parseLifetime(ttl);
    this.#dryRun = dryRun;
    const refusal = into === undefined ? undefined : refuseTarget(core, into);
    if (refusal) throw new ShelflifeError('USAGE', `Cannot restore into "${into}": ${refusal.message}`, refusal);
  }

  get refused(): Refused[] {
    return [...this.#refused].map(([message, rest]) => ({ message, ...rest }));
  }

  /** `own`: these are the policy's records, not children. `compare`: tell `same` from `taken`, at the cost of a read. */
  async place(versions: readonly Version[], { own = false, compare = false } = {}): Promise<Placed[]> {
    const placed = new Map<Version, Placed>();
    for (const collection of new Set(versions.map((version) => version.collection))) {
      const here = versions.filter((version) => version.collection === collection);
      for (const batch of batches(here, sizeOf, ENTRY_BYTES, AT_ONCE)) {
        const results = await this.#placeIn(collection, batch, own, compare);
        for (const [index, version] of batch.entries()) placed.set(version, results[index] as Placed);
      }
    }
    return versions.map((version) => placed.get(version) as Placed);
  }

  async #placeIn(collection: string, versions: Version[], own: boolean, compare: boolean): Promise<Placed[]> {
    const store = this.#store;
    const now = await this.#core.clock.now();
    const covering = this.#core
      .policies()
      .filter((policy): policy is FieldPolicy => policy.kind === 'field' && store.covers(policy, collection));
    const renewing = own && this.#policy.kind === 'field' ? [this.#policy] : [];
    const overdue = this.#core.policies().find((policy) => isExpiredPartition(policy, collection, now));

    const prepared = versions.map((archived) => {
      const version = [...renewing, ...this.#expiring(archived, covering, now)].reduce(
        (renewed, policy) => this.#renew(renewed, policy, now),
        archived,
      );
      return { version, expiring: overdue ?? this.#expiring(version, covering, now)[0] };
    });
    const fit = prepared.filter(({ expiring }) => !expiring).map(({ version }) => version);
    const insertions = this.#dryRun || fit.length === 0 ? [] : await store.insert(collection, fit);
    const outcomes = new Map<Version, Insertion | undefined>(fit.map((version, index) => [version, insertions[index]]));

    const doubtful = prepared.map(({ version }) => version).filter((version) => outcomes.get(version) !== 'inserted');
    const found = await store.read(doubtful);
    const current = new Map(doubtful.map((version, index) => [version, found[index]]));
    return prepared.map(({ version, expiring }): Placed => {
      const outcome = outcomes.get(version);
      const live = current.get(version);
      if (outcome === 'inserted') return outcome;
      if (typeof outcome === 'object') {
        return this.#refuse(version, `The database refused them: ${outcome.refused}`, 'Fix that, or use --into.');
      }
      if (live) return compare && this.#isSame(live, version, [...renewing, ...covering]) ? 'same' : 'taken';
      if (!expiring) return outcome ? 'taken' : 'inserted';
      const renewable = expiring.kind === 'field' && isWritable(expiring.format) && !this.#ttl;
      return this.#refuse(
        version,
        `They would expire again at once, under the policy "${expiring.name}".`,
        `${renewable ? 'Give them a new life with --ttl, restore' : 'Restore'} them elsewhere with --into, or lengthen the policy first.`,
      );
    });
  }

  #expiring(version: Version, policies: readonly FieldPolicy[], now: number): FieldPolicy[] {
    if (policies.length === 0) return [];
    const record = this.#store.codec.record?.(version) ?? this.#store.codec.decode(version);
    return policies.filter((policy) => {
      const deadline = deadlineOf(policy, record);
      return typeof deadline === 'number' && deadline <= now;
    });
  }

  #renew(version: Version, policy: FieldPolicy, now: number): Version {
    if (!this.#ttl) return version;
    return this.#withTime(version, policy, deadlineAfter(now, this.#ttl, { timeZone: policy.timeZone }) - policy.keep);
  }

  #withTime(version: Version, { field, format }: FieldPolicy, time: number): Version {
    return isWritable(format) ? this.#store.codec.withTime(version, field, writeTime(time, format)) : version;
  }

  /** An earlier restore may have given it another time. */
  #isSame(live: Version, archived: Version, policies: readonly FieldPolicy[]): boolean {
    const timeless = (version: Version): string =>
      policies.reduce((result, policy) => this.#withTime(result, policy, LEAST_MILLIS), version).data;
    return timeless(live) === timeless(archived);
  }

  #refuse({ id }: Version, message: string, hint: string): 'refused' {
    const known = this.#refused.has(message) || this.#refused.size < MOST_REASONS;
    const key = known ? message : 'The database refused them, for other reasons.';
    const group = this.#refused.get(key) ?? { count: 0, ids: [], hint };
    if (group.count++ < 5) group.ids.push(id);
    this.#refused.set(key, group);
    return 'refused';
  }
}

function isExpiredPartition(policy: Policy, collection: string, now: number): boolean {
  return policy.kind === 'partitions' && (partitionNamed(policy, collection)?.deadline ?? Infinity) <= now;
}

/** A collection that a policy could not name is no place to restore into either. */
function refuseTarget({ store }: Core, into: string): { message: string; hint: string | undefined } | undefined {
  if (/(^|\/)[$*]/.test(into)) return { message: 'It has a wildcard.', hint: 'Name one collection.' };
  try {
    compilePolicies(
      validateConfig({ policies: { into: { collection: into, expireAt: 'at' } } }).policies,
      store.dialect,
    );
    return undefined;
  } catch (error) {
    const { message, hint } = toShelflifeError(error);
    return { message: message.replace(/^policies\.\S+ /, ''), hint };
  }
}
