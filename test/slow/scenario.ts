import { expect, onTestFailed, onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { project, startCommand } from '../support/command.ts';
import type { TestFixture } from '../support/stores.ts';

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
export const POLICY = { expireAt: 'at' };
/** For `expect.poll`: long enough for a lease on Firestore, and light on the database. */
export const PATIENTLY = { timeout: 180_000, interval: 250 };
export const SCENARIO = { timeout: 900_000 };

const pairs = (prefix, count, fields) => Array.from({ length: count }, (_, n) => [`${prefix}-${n}`, fields(n)]);

/** The collection `items` in a database, the workers on it, and the ids that must outlive them. */
export async function scenario(db: TestFixture) {
  onTestFinished(() => db.close().catch(() => undefined));
  await db.create('items', ['at']);
  const { title, formats } = db.store.dialect;
  const kept = new Set<string>();
  const observer = shelflife({ store: db.store, policies: { items: POLICY } });

  async function write(prefix, count, offset, renews = false) {
    const now = Date.now();
    const time = (n) => now + (typeof offset === 'function' ? offset(n) : offset + n);
    const records = pairs(prefix, count, (n) => ({ at: formats[0] === 'date' ? new Date(time(n)) : time(n), n }));
    // On a replica set, `put`'s upserts take many times as long as inserts.
    if (title === 'MongoDB' && !renews) {
      await db.client.collection('items').insertMany(records.map(([_id, fields]) => ({ _id, ...fields })));
    } else {
      await db.put('items', Object.fromEntries(records));
    }
    return records.map(([id]) => id);
  }
  const ids = async () => Object.keys(await db.all('items'));
  const size = async () =>
    title === 'MongoDB' ? db.client.collection('items').countDocuments() : (await ids()).length;

  return {
    observer,
    /** Writes records whose time is about `offset` from now, and which must be gone in the end. */
    doom: write,
    /** The same, for records that must remain. */
    async keep(prefix, count, offset = DAY) {
      for (const id of await write(prefix, count, offset)) kept.add(id);
    },
    /** Gives doomed records a new life, whether or not they have gone. */
    async renew(prefix, count) {
      for (const id of await write(prefix, count, DAY, true)) kept.add(id);
    },
    /** How many more records there are than must remain. */
    left: async () => (await size()) - kept.size,

    /** Waits until every expired record is gone, and checks that every live one is there. */
    async expectPurged() {
      await expect.poll(async () => (await size()) - kept.size, PATIENTLY).toBeLessThanOrEqual(0);
      await expect.poll(async () => (await ids()).filter((id) => !kept.has(id)).length, PATIENTLY).toBe(0);
      expect((await ids()).sort()).toEqual([...kept].sort());
    },

    /** Starts `shelflife run --yes` as a process. */
    worker({ policy = POLICY, config = {}, args = [], env = {} } = {}) {
      const cwd = project({ store: db.url, policies: { items: policy }, ...config });
      const run = startCommand(['run', '--yes', ...args], { cwd, env: { ...db.env, ...env } });
      onTestFailed(() =>
        console.log(`The log of worker ${run.child.pid} ends:\n${run.stdout.slice(-3000)}${run.stderr}`),
      );
      const logs = (event = undefined) =>
        run.stdout
          .split('\n')
          .slice(0, -1)
          .map((line) => JSON.parse(line))
          .filter((line) => event === undefined || line.event === event);
      return Object.assign(run, {
        logs,
        holds: () => logs('lease').at(-1)?.held === true,
        state: () => logs('state').at(-1)?.state,
        removed: () => logs('removed').reduce((sum, { removed }) => sum + removed, 0),
        /** Stops it as a deploy would, which also shows that it had not crashed. */
        async stop() {
          run.child.kill('SIGTERM');
          expect(await run.exited).toMatchObject({ code: 0 });
        },
      });
    },
  };
}

/** Waits until all these workers know of each other and exactly one of them holds the lease, and gives that one. */
export async function holderAmong({ observer }, workers) {
  const holder = async () => {
    const live = (await observer.status()).workers.filter(({ pid }) => workers.some(({ child }) => child.pid === pid));
    const owner = live.find(({ policies }) => policies.length > 0);
    const holders = workers.filter((worker) => worker.holds());
    return live.length === workers.length && holders.length === 1 && holders[0].child.pid === owner?.pid && holders[0];
  };
  let found: Awaited<ReturnType<typeof holder>>;
  const look = async () => {
    const before = found;
    found = await holder();
    // The lease moves once more when a newcomer is the better owner.
    return Boolean(found) && found === before;
  };
  await expect.poll(look, { ...PATIENTLY, interval: 1500 }).toBe(true);
  return found;
}
