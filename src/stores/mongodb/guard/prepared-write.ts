import type { Document } from 'mongodb';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { exactWhere } from './exact-where.ts';
import { expiredFilters, without } from './hiding.ts';
import type { CallOptions, Scope, Write } from './scope.ts';
import { Stamper } from './stamping.ts';

const FILTERS_A_QUERY = 200;

/** Turns the writes of one call into those that the driver gets: stamped, checked and blind to expired records. */
export class Preparer {
  readonly #scope: Scope;
  readonly #policies: readonly FieldPolicy[];
  readonly #now: number;
  readonly #stamper: Stamper;
  readonly #forUpserts = new Map<Write, Document[]>();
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
    const change = this.#stamper.change(write);
    if (write.kind === 'insert') return { ...write, change };
    const expired = this.#forUpserts.get(write);
    return { ...write, change, filter: expired ? without(write.filter, expired) : this.hide(write.filter) };
  }

  /**
   * Call before `prepare`. MongoDB takes no $expr in an upsert, and ISO text cannot be read without one. So the expired
   * texts among an upsert's matches are looked up, and it leaves out the records that still hold one of them.
   */
  readUpserts(writes: readonly Write[], call: CallOptions): Promise<void> | undefined {
    if (!this.#policies.some(({ format }) => format === 'iso')) return undefined;
    return this.#readTexts(
      writes.filter(({ options }) => options.upsert),
      call,
    );
  }

  async #readTexts(upserts: readonly Write[], call: CallOptions): Promise<void> {
    const groups: Write[][] = [];
    for (const write of upserts) {
      const last = groups.at(-1);
      const fits = last && last.length < FILTERS_A_QUERY && last[0]?.options.collation === write.options.collation;
      if (fits) last.push(write);
      else groups.push([write]);
    }
    for (const group of groups) {
      const expired: Document[] = [];
      for (const policy of this.#policies) expired.push(...(await this.#withoutExpr(policy, group, call)));
      for (const write of group) this.#forUpserts.set(write, expired);
    }
  }

  async #withoutExpr(policy: FieldPolicy, group: readonly Write[], { session }: CallOptions): Promise<Document[]> {
    const expired = expiredFilters(this.#scope, [policy], this.#now);
    if (policy.format !== 'iso') return expired;
    const { field, where } = policy;
    const matches = { $and: [{ $or: group.map(({ filter }) => filter as Document) }, ...expired] };
    const options = { session, collation: group[0]?.options.collation, readPreference: 'primary' as const };
    const texts = await this.#scope.handle.distinct(field, matches, options);
    return texts.length === 0 ? [] : [{ $and: exactWhere([{ field, operator: '$in', value: texts }, ...where]) }];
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
