import type session from 'express-session';
import { batches } from '../../engine/gather.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { Records } from '../../records/records.ts';
import { loadPackage } from '../../stores/load-package.ts';

type SessionData = session.SessionData;
type Callback<T> = (error: unknown, result?: T) => void;

/** For a cookie with no lifetime under a policy with none: such a session would otherwise be kept for ever. */
const FALLBACK_TTL = '1d';

/** The callback runs outside the promise, so that what it throws is not taken for a failure of the store. */
function answer<T>(work: () => Promise<T>, callback: Callback<T> | undefined): void {
  const reply = (error: unknown, result?: T): void => process.nextTick(() => callback?.(error, result));
  work().then((result) => reply(null, result), reply);
}

/**
 * An express-session store on `shelf.records()`. A session lasts for its cookie's `maxAge` after its last request,
 * or else for the policy's `ttl`. Once expired it cannot be read or renewed, whether or not a worker runs.
 *
 * @example app.use(session({ store: sessionStore(shelf.records('sessions')), secret, resave: false }))
 */
export function sessionStore(sessions: Records<SessionData> | Records<unknown>): session.Store {
  if (typeof sessions?.touch !== 'function') {
    throw new ShelflifeError('USAGE', 'sessionStore() needs the records that hold the sessions.', {
      hint: "Write sessionStore(shelf.records('sessions')).",
    });
  }
  const records = sessions as Records<SessionData>;

  function ttlOf({ cookie }: SessionData): string | undefined {
    // `expires` is by this host's clock, and is stale in a session that has been touched since it was saved.
    const ms =
      cookie?.originalMaxAge ?? (cookie?.expires ? new Date(cookie.expires).getTime() - Date.now() : undefined);
    if (typeof ms === 'number') return `${Math.max(Math.ceil(ms), 0)}ms`;
    return records.hasLifetime ? undefined : FALLBACK_TTL;
  }

  async function collect<T>(pick: (id: string, value: SessionData) => T): Promise<T[]> {
    const picked: T[] = [];
    for await (const { id, value } of records) picked.push(pick(id, value));
    return picked;
  }

  const { Store } = loadPackage<typeof session>('express-session');

  return new (class ShelflifeStore extends Store {
    get(id: string, callback: Callback<SessionData | null>): void {
      answer(async () => (await records.get(id)) ?? null, callback);
    }

    set(id: string, data: SessionData, callback?: Callback<void>): void {
      // As with every session store, what a session holds is whatever JSON makes of it.
      answer(
        async () => void (await records.set(id, JSON.parse(JSON.stringify(data)), { ttl: ttlOf(data) })),
        callback,
      );
    }

    override touch(id: string, data: SessionData, callback?: Callback<void>): void {
      answer(async () => void (await records.touch(id, ttlOf(data))), callback);
    }

    destroy(id: string, callback?: Callback<void>): void {
      answer(async () => void (await records.delete(id)), callback);
    }

    override all(callback: Callback<Record<string, SessionData>>): void {
      answer(async () => Object.fromEntries(await collect((id, value) => [id, value] as const)), callback);
    }

    override length(callback: Callback<number>): void {
      answer(async () => (await collect(() => true)).length, callback);
    }

    override clear(callback?: Callback<void>): void {
      answer(async () => {
        for (const ids of batches(await collect((id) => id))) await records.deleteMany(ids);
      }, callback);
    }
  })();
}
