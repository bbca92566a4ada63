import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { listen } from '../../src/monitor/index.ts';
import { sqlite } from '../../src/stores/sqlite/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { harness } from '../support/sqlite-harness.ts';

export const SESSIONS = { sessions: { expireAt: 'expiresAt' } };

/** A SQLite file with a table `sessions`, and a manual clock. Each `open` is like another process on that file. */
export async function setting() {
  const db = await harness.open();
  onTestFinished(() => db.close());
  await db.create('sessions', ['expiresAt']);
  const clock = manualClock();
  const path = db.url.slice('sqlite:'.length);
  let serial = 0;
  return {
    db,
    path,
    clock,
    /** Adds records whose deadline is `offset` milliseconds from now. */
    add(count, offset, table = 'sessions') {
      const record = () => [`private-id-${serial++}`, { expiresAt: clock.now() + offset, note: 'private-contents' }];
      return db.put(table, Object.fromEntries(Array.from({ length: count }, record)));
    },
    open(options = {}) {
      const shelf = shelflife({ store: sqlite(path), policies: SESSIONS, clock, ...options });
      onTestFinished(() => shelf.close());
      // The trouble that these tests make on purpose would become process warnings.
      for (const event of ['state', 'stuck', 'behind', 'failure']) shelf.on(event, () => undefined);
      return shelf;
    },
  };
}

export async function listening(shelf, options = {}) {
  const listener = await listen(shelf, { address: '0', ...options });
  onTestFinished(() => listener.close());
  return listener;
}

/** Unlike `fetch`, this can set the Host header. */
export function get(url, headers = {}, method = 'GET') {
  return new Promise((resolve, reject) => {
    request(url, { headers, method, agent: false }, async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, body: await text(response) }),
    )
      .on('error', reject)
      .end();
  });
}
