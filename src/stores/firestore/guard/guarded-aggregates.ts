// No filter can say "not expired", since it would also leave out documents that lack the field. So an aggregate is
// Firestore's own if nothing is expired; a count less the expired documents, where an index finds those; and
// otherwise worked out here, at a read for each document.
import type { Duplex } from 'node:stream';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { rangesOf } from '../../../policy/range.ts';
import { statusOf } from '../firestore-errors.ts';
import { quoteFieldPath } from '../firestore-indexes.ts';
import {
  type Aggregation,
  type AggregationRequest,
  type Document,
  type Fields,
  type QueryRequest,
  type Reply,
  STATUS,
  type StructuredQuery,
  type Value,
  type WireFilter,
} from '../firestore-wire.ts';
import { type Coverage, decidingPaths } from './coverage.ts';
import { liveDocuments, refuseExplain, selecting } from './guarded-queries.ts';
import { Reader } from './reader.ts';
import { fieldAt, joinMasks, parseFieldPath } from './wire-fields.ts';

const GLANCE = 10;

/** Adds up numbers as Firestore does: whole ones exactly, and values of other types not at all. */
class Sum {
  #whole = 0n;
  #fractions: number | undefined;
  #count = 0;

  add({ integerValue, doubleValue }: Value): void {
    if (integerValue != null) this.#whole += BigInt(integerValue);
    else if (doubleValue != null) this.#fractions = (this.#fractions ?? 0) + doubleValue;
    else return;
    this.#count++;
  }

  result(average: boolean): Value {
    const total = Number(this.#whole) + (this.#fractions ?? 0);
    if (average) return this.#count > 0 ? { doubleValue: total / this.#count } : { nullValue: 'NULL_VALUE' };
    const isWhole = this.#fractions === undefined && BigInt.asIntN(64, this.#whole) === this.#whole;
    return isWhole ? { integerValue: String(this.#whole) } : { doubleValue: total };
  }
}

class Aggregator {
  readonly #coverage: Coverage;
  readonly #reader: Reader;
  readonly #query: QueryRequest;
  readonly #aggregations: readonly Aggregation[];
  readonly #policies: readonly FieldPolicy[];

  constructor(coverage: Coverage, reader: Reader, query: QueryRequest, aggregations: readonly Aggregation[]) {
    this.#coverage = coverage;
    this.#reader = reader;
    this.#query = query;
    this.#aggregations = aggregations;
    this.#policies = coverage.ofQuery(query);
  }

  async run(): Promise<Fields> {
    const now = await this.#coverage.core.clock.now();
    try {
      if (!(await this.#mayHoldExpired(now))) return await this.#native();
      const { limit, offset, startAt, endAt } = this.#query.structuredQuery;
      const isPlainCount = !(limit || offset || startAt || endAt) && this.#aggregations.every(({ count }) => count);
      if (isPlainCount) return await this.#subtracted(now);
    } catch (error) {
      // A missing index, or too many inequalities. If the fault is in the user's own query, it comes again below.
      if (statusOf(error) !== STATUS.FAILED_PRECONDITION && statusOf(error) !== STATUS.INVALID_ARGUMENT) throw error;
    }
    return this.#scanned();
  }

  /** The documents of `query` whose field is in the range that the policy has expired. */
  async *#overdue(policy: FieldPolicy, query: StructuredQuery, now: number): AsyncGenerator<Document> {
    const field = { fieldPath: quoteFieldPath(policy.field.split('.')) };
    const bound = (op: string, value: unknown): WireFilter[] =>
      value === undefined
        ? []
        : [{ fieldFilter: { field, op, value: this.#coverage.instance._serializer.encodeValue(value) } }];
    for (const { min, max } of rangesOf(policy, { cutoff: now })) {
      const range = [...bound('GREATER_THAN_OR_EQUAL', min), ...bound('LESS_THAN_OR_EQUAL', max)];
      const where = { compositeFilter: { op: 'AND', filters: query.where ? [query.where, ...range] : range } };
      const select = selecting(joinMasks([], decidingPaths(this.#policies)));
      const request = { parent: this.#query.parent, structuredQuery: { ...query, where, select } };
      for await (const { document } of this.#reader.read('runQuery', request)) if (document) yield document;
      this.#reader.freeze();
    }
  }

  async #mayHoldExpired(now: number): Promise<boolean> {
    const all = { from: this.#query.structuredQuery.from, limit: { value: GLANCE } };
    for (const policy of this.#policies) {
      const found: Document[] = [];
      for await (const document of this.#overdue(policy, all, now)) found.push(document);
      if (found.length === GLANCE || found.some((document) => this.#coverage.expiredBy(document, now))) return true;
    }
    return false;
  }

  async #native(): Promise<Fields> {
    const { parent, structuredQuery } = this.#query;
    const request = { parent, structuredAggregationQuery: { structuredQuery, aggregations: this.#aggregations } };
    let fields: Fields = {};
    for await (const { result } of this.#reader.read('runAggregationQuery', request)) {
      if (result && typeof result === 'object') fields = result.aggregateFields;
    }
    return fields;
  }

  async #subtracted(now: number): Promise<Fields> {
    let expired = 0;
    for (const policy of this.#policies) {
      for await (const document of this.#overdue(policy, this.#query.structuredQuery, now)) {
        if (this.#coverage.expiredBy(document, now) === policy) expired++;
      }
    }
    const counts = Object.entries(await this.#native());
    return Object.fromEntries(
      counts.map(([alias, all]) => [alias, { integerValue: Number(all.integerValue) - expired }]),
    );
  }

  async #scanned(): Promise<Fields> {
    const parts = this.#aggregations.map(({ alias, sum, avg }) => {
      const fieldPath = (sum ?? avg)?.field.fieldPath;
      return {
        alias,
        fieldPath,
        path: fieldPath && parseFieldPath(fieldPath),
        average: Boolean(avg),
        total: new Sum(),
      };
    });
    const select = selecting(parts.flatMap(({ fieldPath }) => fieldPath ?? []));
    const request = { ...this.#query, structuredQuery: { ...this.#query.structuredQuery, select } };
    for await (const { fields } of liveDocuments(this.#coverage, this.#reader, request)) {
      const values = parts.map(({ path }) => (path ? fieldAt(fields, path) : { integerValue: 1 }));
      // Firestore leaves a document that lacks one of the fields out of all the figures.
      if (!values.includes(undefined)) for (const [at, { total }] of parts.entries()) total.add(values[at] as Value);
    }
    return Object.fromEntries(parts.map(({ alias, average, total }) => [alias, total.result(average)]));
  }
}

export async function runAggregation(coverage: Coverage, request: AggregationRequest, tag: string): Promise<Duplex> {
  const { structuredQuery, aggregations } = request.structuredAggregationQuery;
  const query = { parent: request.parent, structuredQuery };
  if (coverage.ofQuery(query).length === 0) {
    return coverage.instance.requestStream('runAggregationQuery', false, request, tag);
  }
  refuseExplain(request);
  const reader = new Reader(coverage.instance, tag, request);
  async function* replies(): AsyncGenerator<Reply> {
    const aggregateFields = await new Aggregator(coverage, reader, query, aggregations).run();
    yield { result: { aggregateFields }, readTime: reader.readTime };
  }
  return reader.answer(replies());
}
