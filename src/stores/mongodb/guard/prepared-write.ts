import type { Document } from 'mongodb';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { expiredFilters, without } from './hiding.ts';
import type { CallOptions, Scope, Write } from './scope.ts';
import { Stamper } from './stamping.ts';
import { expiredWithoutExpr, groupsOf, meetingTimeless } from './upsert-matches.ts';

/** Turns the writes of one call into those that the driver gets: stamped, checked and blind to expired records. */
export class Preparer {
  readonly #scope: Scope;
  readonly #policies: readonly FieldPolicy[];
  readonly #now: number;
  readonly #stamper: Stamper;
  readonly #forUpserts = new Map<Write, Document[]>();
  /** Upserts that will update a document that was never to expire. */
  readonly #unstamped = new Set<Write>();
  #expired: Document[] | undefined;

  constructor(scope: Scope, policies: readonly FieldPolicy[], now: number) {
    this.#scope = scope;
    this.#policies = policies;
    this.#now = now;
    this.#stamper = new Stamper(policies, now);
  }

  hide(filter: unknown): unknown {
    this.#expired ??= expiredFilters(this.#scope, this.#policies, this.#now);
    return without(filter, this.#expired);
  }

  prepare(write: Write): Write {
    const change = this.#stamper.change(this.#unstamped.has(write) ? { ...write, options: {} } : write);
    if (write.kind === 'insert') return { ...write, change };
    const expired = this.#forUpserts.get(write);
    return { ...write, change, filter: expired ? without(write.filter, expired) : this.hide(write.filter) };
  }

  /** Call before `prepare`. It makes a query only for ISO text, or an upsert that sets all around the time field. */
  readUpserts(writes: readonly Write[], call: CallOptions): Promise<void> | undefined {
    const upserts = writes.filter(({ options }) => options.upsert);
    return upserts.length === 0 ? undefined : this.#readMatches(upserts, call);
  }

  async #readMatches(upserts: readonly Write[], call: CallOptions): Promise<void> {
    const [scope, now] = [this.#scope, this.#now];
    for (const group of this.#policies.some(({ format }) => format === 'iso') ? groupsOf(upserts) : []) {
      const expired: Document[] = [];
      for (const policy of this.#policies) expired.push(...(await expiredWithoutExpr(scope, policy, now, group, call)));
      for (const write of group) this.#forUpserts.set(write, expired);
    }
    for (const [field, writes] of this.#stamper.restamping(upserts)) {
      for (const group of groupsOf(writes)) {
        for (const write of await meetingTimeless(scope, field, now, group, call)) this.#unstamped.add(write);
      }
    }
  }
}

/** The driver gives a document its `_id` in place, and callers read it there. It was given a stamped copy. */
export function returnId({ kind, change }: Write, sent: Write): void {
  if (kind === 'insert' && change !== sent.change) Reflect.set(change as object, '_id', (sent.change as Document)._id);
}

/** Lets `cleanOnWrite` do its work. A transaction does not wait for it, since it may be waiting for the transaction. */
export function afterWrite({ core }: Scope, policies: readonly FieldPolicy[], { session }: CallOptions) {
  const cleaning = policies.flatMap((policy) => core.wrote(policy) ?? []);
  return cleaning.length === 0 || session?.inTransaction() ? undefined : Promise.all(cleaning);
}
