import { MongoClient } from 'mongodb';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { mongodb } from '../../src/stores/mongodb/index.ts';
import { manualClock } from '../../src/testing/manual-clock.ts';
import { command, project } from '../support/command.ts';
import { admin, startWithAuth, withDatabase } from '../support/mongod.js';
import { at, drain, NOW, open, times } from './support.ts';

let server = null;
beforeAll(async () => {
  server = await startWithAuth();
});
afterAll(() => server.close());

const policies = { items: { expireAt: 't' } };

async function openBacklog() {
  const opened = await open(server.url, { heartbeatFrequencyMS: 500 });
  await opened.items.insertMany([...times(40, (n) => ({ t: at(-n) })), { _id: 'live', t: at(1) }]);
  return opened;
}

function shelfOn(store, config = policies) {
  const shelf = shelflife({ store, policies: config, clock: manualClock(NOW) });
  onTestFinished(() => shelf.close());
  return shelf;
}

describe('a fault in a delete', () => {
  const failOnce = (data) =>
    admin(server.url, {
      configureFailPoint: 'failCommand',
      mode: { times: 1 },
      data: { failCommands: ['delete'], ...data },
    });

  test.each([
    ['a lost connection', { closeConnection: true }],
    ['a step-down', { errorCode: 189 }],
    ['a shutdown', { errorCode: 11_600 }],
    ['a killed operation', { errorCode: 11_601 }],
    ['replicas that do not confirm', { writeConcernError: { code: 64, errmsg: 'waiting for replication timed out' } }],
  ])('is tried again after %s', async (_, data) => {
    const { store, ids } = await openBacklog();
    const shelf = shelfOn(store);
    const failures = [];
    shelf.on('failure', ({ error, retrying }) => failures.push([error.transient, retrying]));
    await failOnce(data);
    expect((await shelf.sweep()).policies).toMatchObject([{ state: 'done', left: 0 }]);
    expect(failures).toEqual([[true, true]]);
    expect(await ids()).toEqual(['live']);
  });

  test('of any other kind fails the policy', async () => {
    const { store, items } = await openBacklog();
    await failOnce({ errorCode: 14_031 });
    expect((await shelfOn(store).sweep()).policies).toMatchObject([{ state: 'failed', error: { code: 'STORE' } }]);
    expect(await items.countDocuments()).toBe(41);
  });

  test('is not assumed while a live server is only slow', async () => {
    const { sweeper } = await openBacklog();
    const policy = sweeper(policies.items);
    await policy.prepare();
    await failOnce({ blockConnection: true, blockTimeMS: 2500 });
    expect((await drain(policy)).removed).toBe(40);
  });
});

describe('users', () => {
  async function userWith(db, actions) {
    const user = `user_${db.databaseName}`;
    const privileges = Object.entries(actions).map(([collection, actions]) => ({
      resource: { db: db.databaseName, collection },
      actions,
    }));
    await admin(server.url, { createRole: user, privileges, roles: [] });
    await admin(server.url, { createUser: user, pwd: 'p@ss/word', roles: [user], mechanisms: ['SCRAM-SHA-1'] });
    return withDatabase(server.urlFor(user, 'p@ss/word'), db.databaseName);
  }
  const _shelflife = ['find', 'insert', 'update', 'remove'];

  test('the least permissions are enough', async () => {
    const { db, ids } = await openBacklog();
    const url = await userWith(db, { _shelflife, items: ['find', 'remove', 'listIndexes', 'createIndex'] });
    expect(await shelfOn(url).sweep()).toMatchObject({ ok: true, removed: 40 });
    expect(await ids()).toEqual(['live']);
  });

  test('with an index in place, `where` needs no permission to make a better one', async () => {
    const { db, items, ids } = await openBacklog();
    await items.createIndex({ t: 1 });
    await items.updateMany({}, { $set: { level: 'debug' } });
    const url = await userWith(db, { _shelflife, items: ['find', 'remove', 'listIndexes'] });
    expect((await shelfOn(url, { items: { expireAt: 't', where: { level: 'debug' } } }).sweep()).ok).toBe(true);
    expect(await ids()).toEqual(['live']);
  });

  test('a reader can do a dry run', async () => {
    const { db } = await openBacklog();
    const url = await userWith(db, { _shelflife: ['find'], items: ['find', 'listIndexes'] });
    expect((await shelfOn(url).sweep({ dryRun: true })).policies).toMatchObject([{ state: 'done', left: 40 }]);
  });

  test('a missing permission, a wrong password and none each get one line', async () => {
    const { db, items } = await openBacklog();
    const url = await userWith(db, { _shelflife, items: ['find', 'listIndexes', 'createIndex'] });
    await items.insertOne({ t: new Date(0) });
    const cases = [
      [url, /may not run delete on "items"/],
      [url.replace('word@', 'wordy@'), /refused the user name or password/],
      [url.replace(/\/\/.*@/, '//'), /needs a user name and password/],
    ];
    for (const [store, line] of cases) {
      const { code, stdout, stderr } = await command(['sweep'], { cwd: project({ store, policies }) });
      expect(code).toBe(1);
      expect(stdout + stderr).toMatch(line);
      expect(stdout + stderr).not.toMatch(/p%40ss|p@ss|\n\s+at /);
    }
    expect(await items.countDocuments()).toBe(42);
  });
});

test('a client whose first attempt failed works once the server is back', async () => {
  const client = new MongoClient(withDatabase(server.url, 'app'), { serverSelectionTimeoutMS: 500 });
  onTestFinished(() => client.close());
  const store = mongodb(client.db());
  await server.nodes[0].stop();
  await expect(store.now()).rejects.toMatchObject({ code: 'UNREACHABLE' });
  await server.nodes[0].restart();
  await expect.poll(() => store.now()).toBeGreaterThan(1e12);
});
