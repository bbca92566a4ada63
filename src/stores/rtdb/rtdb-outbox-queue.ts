import type { DataSnapshot } from 'firebase-admin/database';
import { partsOf } from '../../engine/outbox/entry.ts';
import type { Queue } from '../../engine/outbox/outbox-store.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { join, keyFor, OWN } from './rtdb-keys.ts';

/** In base64 this is well within the 10 MB of one text, and the 16 MB of one write. */
const PART = 3 * 2 ** 20;

/** Heads are kept apart from bodies, since a read downloads all that is below it. */
export function rtdbQueue(connection: RtdbConnection, policy: string): Queue {
  const heads = join(OWN, 'outbox', keyFor(policy), 'heads');
  const partAt = (id: string, place: number): string => join(OWN, 'outbox', keyFor(policy), 'bodies', id, `p${place}`);
  const headsOf = (snapshot: DataSnapshot): Map<string, string> => new Map(Object.entries(snapshot.val() ?? {}));

  return {
    list: async () => headsOf(await connection.get(heads)),

    async body(id) {
      const parts: Buffer[] = [];
      while ((parts.at(-1)?.length ?? PART) === PART) {
        const part: string | null = (await connection.get(partAt(id, parts.length))).val();
        if (part === null) break;
        parts.push(Buffer.from(part, 'base64'));
      }
      return parts.length > 0 ? Buffer.concat(parts) : undefined;
    },

    async put({ id, head, body }) {
      for (const [place, part] of partsOf(body, PART).entries()) {
        const first = place === 0 && { [join(heads, id)]: head };
        await connection.update({ ...first, [partAt(id, place)]: part.toString('base64') });
      }
    },

    swap: async (id, expected, next) =>
      (await connection.transact(join(heads, id), (head) => (head === expected ? next : undefined))) !== undefined,

    drop(id, bytes) {
      const parts = Array.from({ length: Math.ceil(bytes / PART) }, (_, place) => partAt(id, place));
      return connection.update(Object.fromEntries([join(heads, id), ...parts].map((path) => [path, null])));
    },
  };
}
