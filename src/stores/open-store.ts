import type { Store } from '../engine/store.ts';
import { at, ConfigError } from '../policy/config-error.ts';
import { openFirestore } from './firestore/firestore-open.ts';
import { openMongodb } from './mongodb/mongodb-open.ts';
import { openRtdb } from './rtdb/rtdb-open.ts';
import { openSqlite } from './sqlite/sqlite-open.ts';

export const DEFAULT_STORE = 'sqlite:shelflife.db';

const OPENERS = new Map<string, (address: string, baseDir: string) => Store>([
  ['sqlite:', openSqlite],
  ['mongodb:', openMongodb],
  ['mongodb+srv:', openMongodb],
  ['firestore:', openFirestore],
  ['https:', openRtdb],
  ['http:', openRtdb],
]);

/** The store at an address. It opens its own client, when first used, and closes it. */
export function openStore(typed: string, baseDir: string): Store {
  const address = typed.trim();
  const scheme = address.slice(0, address.indexOf(':') + 1).toLowerCase();
  const open = OPENERS.get(scheme);
  if (open) return at(['store'], () => open(scheme + address.slice(scheme.length), baseDir));
  // The address is not repeated: with no scheme, there is no telling which part of it is a password.
  throw new ConfigError(
    ['store'],
    'This is not the address of a store.',
    'Use sqlite:PATH, mongodb://HOST/DATABASE, firestore://PROJECT or https://NAME.firebaseio.com.',
  );
}
