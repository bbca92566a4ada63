import type { Query, Transaction } from 'firebase-admin/firestore';
import type { Probe, Suspect } from '../../engine/sweeper.ts';
import { LEAST_MILLIS, LEAST_SECONDS, MOST_MILLIS, readTime } from '../../policy/time-format.ts';
import { comparable } from './firestore-expiry.ts';
import { FIRST_DATE, type Finder, type Found } from './firestore-finder.ts';
import { idOf, queryOf } from './firestore-paths.ts';

const EXAMPLES = 3;
const SAMPLE = 10;
const MOST_COUNTED = 5000;

/** Firestore sorts by type, then by value. Each edge starts a band of values that fail to be a time for one reason. */
const EDGES: readonly unknown[] = [
  null,
  false,
  Number.NEGATIVE_INFINITY,
  Number.MIN_VALUE,
  LEAST_SECONDS,
  LEAST_MILLIS,
  MOST_MILLIS,
  Number.MAX_SAFE_INTEGER,
  FIRST_DATE,
  '',
  '1000-',
  ':',
  Buffer.alloc(0),
];
const GOOD_EDGES: Record<string, unknown> = {
  date: FIRST_DATE,
  millis: LEAST_MILLIS,
  seconds: LEAST_SECONDS,
  iso: '1000-',
};

function bands({ ordered }: Finder, first: number, end: number): Query {
  const from = ordered.startAt(EDGES[first]);
  return end < EDGES.length ? from.endBefore(EDGES[end]) : from;
}

function suspect({ policy }: Finder, found: readonly Found[], count: number, atLeast: boolean): Suspect[] {
  const ids = found.slice(0, EXAMPLES).map(({ snapshot }) => idOf(policy.collection, snapshot.ref.path));
  return count > 0 ? [{ value: found[0]?.value, count, atLeast, ids }] : [];
}

/** Where an aggregation cannot tell, the suspects among the first few documents of a query. */
async function sampled(finder: Finder, query: Query, only: (found: Found) => boolean = () => true): Promise<Suspect[]> {
  const sample = await finder.read(query, SAMPLE);
  const groups = new Map<unknown, Found[]>();
  for (const found of sample.filter((one) => !one.excluded && only(one))) {
    const problem = readTime(found.value, finder.policy);
    if (typeof problem !== 'number') groups.set(problem, [...(groups.get(problem) ?? []), found]);
  }
  return [...groups.values()].flatMap((group) => suspect(finder, group, group.length, sample.length === SAMPLE));
}

/** One read if these bands are empty, as they are in a healthy collection. */
async function misfits(finder: Finder, first: number, end: number): Promise<Suspect[]> {
  const count = await finder.count(bands(finder, first, end), MOST_COUNTED);
  if (count === 0) return [];
  if (end - first > 1) {
    const middle = Math.floor((first + end) / 2);
    return (await Promise.all([misfits(finder, first, middle), misfits(finder, middle, end)])).flat();
  }
  const band = bands(finder, first, end);
  if (finder.policy.where.length > 0) return sampled(finder, band);
  const examples = await finder.read(band, EXAMPLES);
  return examples.length > 0 ? suspect(finder, examples, count, count === MOST_COUNTED) : [];
}

function namesIn(value: unknown, prefix = ''): string[] {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return [];
  return Object.entries(value).flatMap(([key, field]) => [prefix + key, ...namesIn(field, `${prefix}${key}.`)]);
}

/** No query matches a missing field, but an ordered one leaves such documents out. */
async function lacking(finder: Finder): Promise<Probe> {
  const all = queryOf(finder.connection, finder.policy.collection);
  const lacksField = ({ value }: Found): boolean => value === undefined;
  const counted = await finder.call(() => finder.ordered.limit(MOST_COUNTED).count().get());
  const having = Number(counted.data().count);
  if (having === MOST_COUNTED) return { suspects: [] };
  // As of the same instant, or a write between the two counts would look like a document without the field.
  const countAll = (reader: Transaction) => reader.get(all.limit(MOST_COUNTED).count());
  const asOf = { readOnly: true, readTime: counted.readTime } as const;
  const total = Number((await finder.call(() => finder.connection.db.runTransaction(countAll, asOf))).data().count);
  if (total <= having) return { suspects: [] };

  let suspects = await sampled(finder, all, lacksField);
  if (finder.policy.where.length === 0) {
    const ids = suspects[0]?.ids ?? [];
    suspects = [{ value: undefined, count: total - having, atLeast: total === MOST_COUNTED, ids }];
  }
  if (having > 0) return { suspects };
  const { docs } = await finder.call(() => all.limit(EXAMPLES).get());
  if (!docs.every((snapshot) => lacksField(finder.judge(snapshot)))) return { suspects };
  return { suspects, otherFields: [...new Set(docs.flatMap((snapshot) => namesIn(comparable(snapshot.data()))))] };
}

/** Looks for documents that cannot expire. On a healthy collection it costs about four reads. */
export async function probe(finder: Finder): Promise<Probe> {
  const { format } = finder.policy;
  const good = EDGES.indexOf(GOOD_EDGES[format]);
  const [missing, ...others] = await Promise.all([
    lacking(finder),
    misfits(finder, 0, good),
    misfits(finder, good + 1, EDGES.length),
    // Text that only looks like a time is never deleted, so it gathers at the front.
    format === 'iso' ? sampled(finder, bands(finder, good, good + 1)) : [],
  ]);
  return { ...missing, suspects: [...others.flat(), ...missing.suspects] };
}
