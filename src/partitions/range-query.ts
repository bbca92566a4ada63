import type { Core } from '../engine/core.ts';
import { checkedOptions, GROUP, READ_LATER } from '../policy/options.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
import type { Condition } from '../policy/where.ts';
import { partitionStoreOf, readCatalog } from './catalog.ts';
import type { Entry } from './partition-store.ts';
import { idBound, timeOfId } from './record-id.ts';
import { givenTime, usage } from './record-time.ts';

export interface PartitionQuery {
  /** The earliest time, which is included. */
  from?: Date | number | undefined;
  /** The first time that is left out. */
  to?: Date | number | undefined;
  /** Fields, or dotted paths, and the value that each must equal. */
  where?: Readonly<Record<string, string | number | boolean | null>> | undefined;
  /** `asc`, the default, is oldest first. */
  order?: 'asc' | 'desc' | undefined;
  /** 100 by default, and 10,000 at most. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  after?: string | undefined;
}

export interface PartitionedRecord<T> {
  readonly id: string;
  /** The time by which the record was filed. */
  readonly at: Date;
  readonly data: T;
}

export interface PartitionPage<T> {
  readonly records: PartitionedRecord<T>[];
  /** Pass it as `after` for the next page. Undefined on the last. */
  readonly next: string | undefined;
}

const LARGEST_PAGE = 10_000;
const QUERY = {
  from: READ_LATER,
  to: READ_LATER,
  where: GROUP,
  order: READ_LATER,
  limit: READ_LATER,
  after: READ_LATER,
};

function toConditions(where: PartitionQuery['where'] = {}): Condition[] {
  return Object.entries(where).map(([field, value]) => {
    const plain = value === null || ['string', 'boolean'].includes(typeof value) || Number.isFinite(value);
    if (plain && !/(^|\.)(\$|\.|$)/.test(field)) return { field, operator: '$eq', value };
    throw usage(
      `\`where\` cannot test ${JSON.stringify(field)} in this way.`,
      'Give a field and a text, number, boolean or null.',
    );
  });
}

/** One page of the live records in a time range, read from the partitions that it overlaps and no others. */
export async function findPage<T>(
  core: Core,
  policy: PartitionPolicy,
  query: PartitionQuery,
): Promise<PartitionPage<T>> {
  const { from = -Infinity, to = Infinity, order = 'asc', limit = 100, after } = checkedOptions(query, QUERY);
  if (!Number.isInteger(limit) || limit < 1 || limit > LARGEST_PAGE) {
    throw usage(`\`limit\` cannot be ${limit}.`, `Use 1 to ${LARGEST_PAGE}, and \`after\` for more.`);
  }
  if (order !== 'asc' && order !== 'desc') throw usage(`\`order\` cannot be ${order}.`, "Use 'asc' or 'desc'.");
  const resume = timeOfId(after);
  if (after !== undefined && resume === undefined) throw usage('`after` is not an id.', "Pass a page's `next`.");
  const where = toConditions(query.where);
  const descending = order === 'desc';

  const now = await core.clock.now();
  let start = Math.max(givenTime('from', from), policy.since === undefined ? -Infinity : now - policy.keep + 1);
  let end = givenTime('to', to);
  let [above, below] = [idBound(start), idBound(end)];
  if (after !== undefined && resume !== undefined) {
    if (descending && after < below) [below, end] = [after, resume + 1];
    if (!descending && after > above) [above, start] = [after, resume];
  }
  if (above >= below) return { records: [], next: undefined };

  const { tables } = await partitionStoreOf(core);
  const live = (await readCatalog(core, policy, { start, end })).partitions.filter(({ deadline }) => deadline > now);
  if (descending) live.sort((a, b) => b.end - a.end);
  let found: Entry[] = [];
  for (const partition of live) {
    // Where clocks go back, two partitions can overlap, so a full page ends the search only if this one is beyond it.
    const edge = found[limit]?.id;
    if (edge !== undefined && (descending ? idBound(partition.end) < edge : idBound(partition.start) > edge)) break;
    const entries = await tables.find(partition.name, { above, below, where, descending, limit: limit + 1 });
    found = found.concat(entries.filter(({ id }) => timeOfId(id) !== undefined));
    found.sort((a, b) => (a.id < b.id === descending ? 1 : -1));
  }
  const page = found.slice(0, limit);
  return {
    records: page.map(({ id, data }) => ({ id, at: new Date(timeOfId(id) as number), data: data as T })),
    next: found.length > limit ? page.at(-1)?.id : undefined,
  };
}
