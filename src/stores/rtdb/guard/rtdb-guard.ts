import type { Database, Query, Reference } from 'firebase-admin/database';
import type { Core } from '../../../engine/core.ts';
import { facade, unwrap } from '../../../engine/facade.ts';
import { ShelflifeError } from '../../../policy/error.ts';
import { addressOf } from '../rtdb-address.ts';
import type { RtdbConnection } from '../rtdb-connection.ts';
import type { Scope } from './coverage.ts';
import { guardQuery, guardReference } from './guarded-handles.ts';
import { Listeners } from './listeners.ts';
import { WriteQueue } from './write-queue.ts';

const HARMLESS_ON_DATABASE = new Set(['goOffline', 'goOnline', 'getRules', 'getRulesJSON', 'setRules']);

/** Wraps the handles on one instance. Whatever is reached from a guarded one is guarded too. */
class Handles implements Scope {
  readonly core: Core;
  readonly writes = new WriteQueue();
  readonly database: Database;
  readonly listeners = new Listeners();

  constructor(core: Core, database: Database) {
    this.core = core;
    const own = {
      ref: (path?: string | Reference) => this.guard(database.ref(unwrap(path))),
      refFromURL: (url: string) => this.guard(database.refFromURL(url)),
      useEmulator(): never {
        throw new ShelflifeError(
          'UNSUPPORTED',
          'useEmulator() would part the guard from the database that its policies are for.',
          {
            hint: 'Call it before rtdb().',
          },
        );
      },
    };
    this.database = facade(database, own, HARMLESS_ON_DATABASE);
  }

  guard(reference: Reference): Reference {
    return guardReference(this, reference);
  }
}

const known = new WeakMap<Core, WeakMap<Database, Handles>>();

function hasLimit(query: Query): boolean {
  try {
    return !query.limitToFirst(1);
  } catch {
    return true;
  }
}

/** An instance, a reference or a query of firebase-admin, in which expired records are absent. */
export function rtdbGuard(given: unknown, core: Core, connection: RtdbConnection): Database | Query {
  const handle = unwrap(given) as (Reference & { database?: Database }) | undefined;
  const database = handle?.database ?? (unwrap(given) as Database);
  const isDatabase = database === unwrap(given);
  const address = addressOf(database);
  if (!address || (!isDatabase && !handle?.orderByKey)) {
    throw new ShelflifeError(
      'USAGE',
      'On the Realtime Database, guard() takes an instance, a reference or a query of firebase-admin.',
      {
        hint: "Pass getDatabase().ref('path').",
      },
    );
  }
  if (address.href !== connection.url.href) {
    throw new ShelflifeError(
      'USAGE',
      `This handle is on ${address.href}, but the policies are for ${connection.label}.`,
      {
        hint: 'Make one shelflife() for each database.',
      },
    );
  }
  const byDatabase = known.get(core) ?? new WeakMap<Database, Handles>();
  const handles = byDatabase.get(database) ?? new Handles(core, database);
  known.set(core, byDatabase.set(database, handles));

  if (isDatabase) return handles.database;
  if (typeof handle?.child === 'function') return handles.guard(handle);
  if (!hasLimit(handle as Query)) return guardQuery(handles, { unlimited: handle as Query });
  throw new ShelflifeError(
    'UNSUPPORTED',
    'A query that has a limit already cannot be guarded: the SDK has no way to ask it for more, to fill a page.',
    {
      hint: 'Guard first, as in shelf.guard(ref).limitToFirst(10).',
    },
  );
}
