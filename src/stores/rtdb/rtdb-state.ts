import type { DataSnapshot } from 'firebase-admin/database';
import type { State } from '../../engine/store.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { escapeKey, KEPT_START, keyFor, OWN, unescapeKey } from './rtdb-keys.ts';
import type { Narrow } from './rtdb-session.ts';
import { childrenOf } from './rtdb-values.ts';

const STATE = `${OWN}/state`;

interface Entry {
  readonly key: string;
  readonly text: string;
}

// The letter keeps a key such as "7" from sorting as an integer, outside the range of its prefix.
const pathOf = (key: string): string => `${STATE}/${keyFor(`k${key}`)}`;

function startingWith(prefix: string): Narrow {
  const start = escapeKey(`k${prefix}`).slice(0, KEPT_START);
  return (state) => state.orderByKey().startAt(start).endAt(`${start}\uffff`);
}

function toEntries(snapshot: DataSnapshot, prefix: string): Map<string, string> {
  const entries = childrenOf(snapshot).map((child): [string, string] => {
    const { key = '', text }: Entry = child.val();
    return [unescapeKey(key), text];
  });
  return new Map(entries.filter(([key]) => key.startsWith(prefix)));
}

export function rtdbState(connection: RtdbConnection): State {
  const textOf = (entry: unknown): string | undefined => (entry as Entry | null)?.text;
  return {
    get: async (key) => textOf((await connection.get(pathOf(key))).val()),
    list: async (prefix) => toEntries(await connection.get(STATE, startingWith(prefix)), prefix),

    async swap(key, expected, next) {
      const entry: Entry | null = next === undefined ? null : { key: escapeKey(key), text: next };
      const replaced = await connection.transact(pathOf(key), (current) =>
        textOf(current) === expected ? entry : undefined,
      );
      return replaced !== undefined;
    },

    watch(prefix, changed, failed) {
      let watching = true;
      // The SDK shows no listener a transaction that is still on its way, so these are entries as the server has them.
      const heard = (snapshot: DataSnapshot): unknown => watching && changed(toEntries(snapshot, prefix));
      const fail = (error: Error): undefined => void (watching && failed(error));
      const started = connection
        .session()
        .then((session) => session.listen(STATE, startingWith(prefix), heard, fail))
        .catch(fail);
      return () => {
        watching = false;
        void started.then((stop) => stop?.());
      };
    },
  };
}
