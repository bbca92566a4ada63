import type { DataSnapshot } from 'firebase-admin/database';
import { pMapIterable } from 'p-map';
import type { Ref } from '../../engine/outbox/outbox-store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { CascadeLink, FieldPolicy } from '../../policy/policy.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { checkCollectionIndex } from './rtdb-index.ts';
import { fieldPath, isPattern, isWildcard, join, OWN, segmentsOf } from './rtdb-keys.ts';
import { parentsOf } from './rtdb-listing.ts';
import type { Stored } from './rtdb-outbox-codec.ts';
import { childrenOf } from './rtdb-values.ts';

/** As a foreign key: the child is the node whose own key is the parent's id. */
const BY_KEY = '$key';
/** A query gives whole records, and several are in flight. */
const LARGEST_PAGE = 100;
const IN_FLIGHT = 10;

export interface FoundChild extends Stored {
  readonly parent: Ref;
}

/** Throws if a link cannot work, so that this shows before any parent is deleted. */
export async function checkLinks(
  connection: RtdbConnection,
  policy: FieldPolicy,
  from: string,
  links: readonly CascadeLink[],
): Promise<void> {
  for (const { collection, foreignKey, cascade } of links) {
    const refuse = (why: string, hint: string): never => {
      throw new ShelflifeError('CONFIG', `Cannot cascade from "${from}" to "${collection}": ${why}.`, { hint });
    };
    const segments = segmentsOf(collection);
    const [first = OWN] = segments;
    if (!isPattern(segments) || first === OWN || isWildcard(first))
      refuse('that is not a path of yours', 'Start it with a node.');
    const wildcards = segmentsOf(from).filter(isWildcard);
    const twice = wildcards.find((name, at) => wildcards.indexOf(name) < at);
    if (twice) refuse(`${twice} stands for two keys`, 'Give each wildcard a name of its own.');
    const unbound = wildcards.find((name) => !segments.includes(name));
    if (unbound)
      refuse(`a key names one parent only within its ${unbound}`, `Use ${unbound} in the children's path too.`);
    if (foreignKey !== BY_KEY) {
      await checkCollectionIndex(connection, { ...policy, collection, field: foreignKey, format: 'millis' });
    }
    await checkLinks(connection, policy, collection, cascade);
  }
}

/** One parent's children below one node, whose foreign key is exactly `value`. */
interface Search {
  readonly parent: Ref;
  readonly node: string;
  readonly value: string | number;
}

async function* searches(
  connection: RtdbConnection,
  link: CascadeLink,
  from: string,
  parents: readonly Ref[],
): AsyncGenerator<Search> {
  for (const parent of parents) {
    const keys = segmentsOf(parent.collection);
    const bound = (segment: string): string =>
      (isWildcard(segment) && keys[segmentsOf(from).indexOf(segment)]) || segment;
    const numeric = link.foreignKey !== BY_KEY && /^(0|-?[1-9]\d{0,14})$/.test(parent.id);
    for await (const node of parentsOf(connection, join(...segmentsOf(link.collection).map(bound)))) {
      for (const value of numeric ? [parent.id, Number(parent.id)] : [parent.id]) yield { parent, node, value };
    }
  }
}

export async function* findChildren(
  connection: RtdbConnection,
  link: CascadeLink,
  from: string,
  parents: readonly Ref[],
  limit: number,
): AsyncGenerator<FoundChild[]> {
  const size = Math.min(limit, LARGEST_PAGE);
  async function read({ node, value }: Search, after?: string | null): Promise<DataSnapshot[]> {
    if (link.foreignKey === BY_KEY) {
      return after ? [] : [await connection.get(join(node, String(value)))].filter((child) => child.exists());
    }
    const snapshot = await connection.get(node, (all) => {
      const ordered = all.orderByChild(fieldPath(link.foreignKey)).endAt(value);
      return (after ? ordered.startAfter(value, after) : ordered.startAt(value)).limitToFirst(size);
    });
    return childrenOf(snapshot);
  }

  const begin = async (search: Search): Promise<[Search, DataSnapshot[]]> => [search, await read(search)];
  const begun = pMapIterable(searches(connection, link, from, parents), begin, { concurrency: IN_FLIGHT });
  const found: FoundChild[] = [];
  for await (const [search, first] of begun) {
    for (let page = first; page.length > 0; page = page.length < size ? [] : await read(search, page.at(-1)?.key)) {
      const { node, parent } = search;
      found.push(
        ...page.map((snapshot) => ({
          path: join(node, snapshot.key as string),
          data: snapshot.val(),
          snapshot,
          parent,
        })),
      );
      if (found.length >= limit) yield found.splice(0);
    }
  }
  if (found.length > 0) yield found;
}
