import type { RtdbConnection } from './rtdb-connection.ts';
import { compareKeys, isWildcard, join, segmentsOf } from './rtdb-keys.ts';

const PAGE = 1000;

/** Up to `limit` keys of a node that come after `after`, in order, without the data below them. A leaf has none. */
export async function listKeys(
  connection: RtdbConnection,
  path: string,
  limit: number,
  after?: string,
): Promise<string[]> {
  const { text } = await connection.rest('GET', path, {
    query: { shallow: true, limitToFirst: limit, startAfter: after },
  });
  const node: unknown = JSON.parse(text);
  const keys = typeof node === 'object' && node !== null ? Object.keys(node) : [];
  return keys
    .filter((key) => after === undefined || compareKeys(key, after) > 0)
    .sort(compareKeys)
    .slice(0, limit);
}

/** All the keys of a node, listed a page at a time. */
export async function* keysOf(connection: RtdbConnection, path: string): AsyncGenerator<string> {
  for (let page: string[] | undefined; !page || page.length === PAGE; ) {
    page = await listKeys(connection, path, PAGE, page?.at(-1));
    yield* page;
  }
}

/** The paths that a collection stands for, with a real key for each `$wildcard`. Some may hold nothing. */
export async function* parentsOf(connection: RtdbConnection, collection: string): AsyncGenerator<string> {
  async function* expand(path: string, [segment, ...rest]: readonly string[]): AsyncGenerator<string> {
    if (segment === undefined) yield path;
    else if (!isWildcard(segment)) yield* expand(join(path, segment), rest);
    else for await (const key of keysOf(connection, path)) yield* expand(join(path, key), rest);
  }
  yield* expand('', segmentsOf(collection));
}

export const hasWildcard = (collection: string): boolean => segmentsOf(collection).some(isWildcard);

/** The first few of a lazy list. */
export async function firstOf<T>(list: AsyncIterable<T>, most: number): Promise<T[]> {
  const first: T[] = [];
  for await (const one of list) if (first.push(one) >= most) break;
  return first;
}
