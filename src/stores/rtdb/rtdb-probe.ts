import type { Query } from 'firebase-admin/database';
import pMap from 'p-map';
import type { Probe, Suspect } from '../../engine/sweeper.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { formatThatFits, readTime } from '../../policy/time-format.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { hasCode } from './rtdb-errors.ts';
import { withIndexRule } from './rtdb-index.ts';
import { fieldPath, join } from './rtdb-keys.ts';
import { firstOf, hasWildcard, listKeys, parentsOf } from './rtdb-listing.ts';
import { type RtdbCandidate, toCandidate } from './rtdb-scanner.ts';
import { childrenOf, leavesOf } from './rtdb-values.ts';
import { wholeRange } from './rtdb-window.ts';

const MOST_PARENTS = 5;
const MOST_RECORDS = 100;
const MOST_CHARACTERS = 20_000;
const LAST_TEXT = '\uffff';

type Stretch = (ordered: Query) => Query;

/** The order of values is: missing, false, true, numbers, texts, objects. These are its stretches that hold no time. */
function stretchesOf(policy: FieldPolicy): Stretch[] {
  const { min, max } = wholeRange(policy);
  const others: Stretch[] =
    policy.format === 'iso'
      ? [
          (all) => all.startAfter(0).endAt(1e11),
          (all) => all.startAfter(1e11).endAt(Number.MAX_VALUE),
          (all) => all.startAt('').endBefore(min),
          // Text that starts like a date may still be unreadable, and is never removed, so it gathers at the start.
          (all) => all.startAt(min).endAt(max),
          (all) => all.startAfter(max).endAt(LAST_TEXT),
        ]
      : [
          (all) => all.startAfter(0).endBefore(min),
          (all) => all.startAfter(max).endAt(Number.MAX_VALUE),
          (all) => all.startAt('').endAt(LAST_TEXT),
        ];
  return [
    (all) => all.equalTo(null),
    (all) => all.startAt(false).endAt(0),
    ...others,
    (all) => all.startAfter(LAST_TEXT),
  ];
}

interface Sample {
  readonly records: readonly RtdbCandidate[];
  readonly cut: boolean;
}

/** The first record tells how many more can be afforded: on a wrong path, one "record" may be a whole room. */
async function sample(
  connection: RtdbConnection,
  policy: FieldPolicy,
  parent: string,
  stretch: Stretch,
): Promise<Sample> {
  const read = async (limit: number): Promise<Sample> => {
    const page = await connection.get(parent, (node) =>
      stretch(node.orderByChild(fieldPath(policy.field))).limitToFirst(limit),
    );
    const records = childrenOf(page).map((child) => toCandidate(policy, parent, child.key as string, child.val()));
    return { records, cut: records.length === limit };
  };
  try {
    const first = await read(1);
    const affordable = Math.min(Math.floor(MOST_CHARACTERS / JSON.stringify(first.records).length) + 1, MOST_RECORDS);
    return first.cut && affordable > 1 ? await read(affordable) : first;
  } catch (error) {
    if (hasCode(error, 'TOO_BIG')) return { records: [], cut: true };
    throw withIndexRule(policy, error);
  }
}

/** Keys that are not push ids sort before or after all that are. They are listed, as they may hold anything. */
async function sampleKeys(connection: RtdbConnection, policy: FieldPolicy, parent: string): Promise<Sample[]> {
  const last = String(wholeRange(policy).max);
  const [before, after] = await Promise.all([
    listKeys(connection, parent, MOST_RECORDS),
    listKeys(connection, parent, MOST_RECORDS, last),
  ]);
  return [before.filter((key) => !after.includes(key)), after].map((keys) => ({
    records: keys.map((key) => ({ key, path: join(parent, key), data: undefined, value: key })),
    cut: keys.length === MOST_RECORDS && typeof readTime(keys.at(-1), policy) !== 'number',
  }));
}

async function hasField(connection: RtdbConnection, policy: FieldPolicy, parent: string): Promise<boolean> {
  const some = await connection.get(parent, (node) =>
    node.orderByChild(fieldPath(policy.field)).startAt(false).limitToFirst(1),
  );
  return some.exists();
}

export async function probe(connection: RtdbConnection, policy: FieldPolicy): Promise<Probe> {
  const listed = await firstOf(parentsOf(connection, policy.collection), MOST_PARENTS + 1);
  const parents = listed.slice(0, MOST_PARENTS);
  const samplesOf = (parent: string): Promise<Sample[]> =>
    policy.format === 'pushId'
      ? sampleKeys(connection, policy, parent)
      : Promise.all(stretchesOf(policy).map((stretch) => sample(connection, policy, parent, stretch)));
  const samples = (await pMap(parents, samplesOf)).flat();

  const groups = new Map<string, Suspect>();
  for (const { records, cut } of samples) {
    for (const { key, path, value, excluded } of records) {
      const problem = readTime(value, policy);
      if (excluded || typeof problem === 'number') continue;
      const kind = `${problem} ${typeof value} ${formatThatFits(value)}`;
      const group = groups.get(kind) ?? { value, count: 0, ids: [] };
      const ids = [...group.ids, hasWildcard(policy.collection) ? path : key].slice(0, 3);
      groups.set(kind, {
        ...group,
        count: group.count + 1,
        ids,
        atLeast: group.atLeast || cut || listed.length > MOST_PARENTS,
      });
    }
  }

  const suspects = [...groups.values()];
  const lacking = samples.flatMap(({ records }) => records).filter(({ value }) => value === undefined);
  if (lacking.length === 0 || (await pMap(parents, (parent) => hasField(connection, policy, parent))).includes(true)) {
    return { suspects };
  }
  const fields = lacking
    .slice(0, 20)
    .flatMap(({ data }) => [...leavesOf(data)].slice(0, 50).map(([path]) => path.replaceAll('/', '.')));
  return { suspects, otherFields: [...new Set(fields)].filter(Boolean) };
}
