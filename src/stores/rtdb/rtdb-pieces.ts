import type { RtdbConnection } from './rtdb-connection.ts';
import { hasCode } from './rtdb-errors.ts';
import { join } from './rtdb-keys.ts';
import { listKeys } from './rtdb-listing.ts';

/** A "tiny" write is one that holds the database up for about a second at most. */
const GENTLY = { print: 'silent', writeSizeLimit: 'tiny' };

/** Whether a write went through, or was refused as too big. */
export function fitted(write: Promise<unknown>): Promise<boolean> {
  return write.then(
    () => true,
    (error) => (hasCode(error, 'TOO_BIG') ? false : Promise.reject(error)),
  );
}

/** Writes values by their paths below `path`, in as many writes as it takes. `tooBig` gets one that fits in none. */
export async function writeInPieces(
  connection: RtdbConnection,
  path: string,
  values: readonly (readonly [string, unknown])[],
  tooBig: (below: string) => Promise<void>,
): Promise<void> {
  const [first] = values;
  if (!first) return;
  const write = connection.rest('PATCH', path, { query: GENTLY, body: Object.fromEntries(values) });
  if (await fitted(write)) return;
  if (values.length === 1) return tooBig(first[0]);
  await writeInPieces(connection, path, values.slice(0, values.length >> 1), tooBig);
  await writeInPieces(connection, path, values.slice(values.length >> 1), tooBig);
}

/**
 * Removes a node of any size, on no condition, without downloading it. It is for a node that nothing can renew, such
 * as a partition. If it is interrupted, what is left is still at `path`.
 */
export async function removeInPieces(connection: RtdbConnection, path: string): Promise<void> {
  async function empty(node: string): Promise<void> {
    for (;;) {
      const nulls = (await listKeys(connection, node, 1000)).map((key) => [key, null] as const);
      if (nulls.length === 0) break;
      await writeInPieces(connection, node, nulls, (key) => empty(join(node, key)));
    }
    // What has no keys and is still there is one large leaf.
    await connection.rest('DELETE', node, { query: { print: 'silent' } });
  }
  if (!(await fitted(connection.rest('DELETE', path, { query: GENTLY })))) await empty(path);
}
