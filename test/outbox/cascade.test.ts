import { Long, ObjectId } from 'mongodb';
import { describe, expect, it, vi } from 'vitest';
import { QueueView } from '../../src/engine/outbox/queue-view.ts';
import { manualClock } from '../../src/testing/index.ts';
import { tempDir } from '../support/command.ts';
import { harness as firestore } from '../support/firestore-harness.ts';
import { harness as mongodb } from '../support/mongodb-harness.ts';
import { harness as rtdb } from '../support/rtdb-harness.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';
import { stores } from '../support/stores.ts';
import { archived, collect, depthOf, EMPTY, idsOf, onceAt, withPoints } from './setting.ts';

const cascade = [{ collection: 'cards', foreignKey: 'board', cascade: [{ collection: 'notes', foreignKey: 'card' }] }];

async function withBoards(harness, cards = 2) {
  const db = await arena(harness);
  await db.seed('boards', { old: { at: db.at(-DAY), title: 'Old' }, live: { at: db.at(DAY), title: 'Live' } });
  await db.seed('cards', { ...many(cards, 'c', () => ({ board: 'old' })), kept: { board: 'live' } }, ['board']);
  await db.seed('notes', { n0: { card: 'c0' }, n1: { card: 'c1' }, kept: { card: 'kept' } }, ['card']);
  const left = () => Promise.all(['boards', 'cards', 'notes'].map(db.ids));
  return { ...db, left };
}

describe.each(stores)('$name', (harness) => {
  it('counts, removes, archives and restores children over two levels', async () => {
    const db = await withBoards(harness, 350);
    const dir = tempDir();
    const before = [await db.all('cards'), await db.all('notes')];
    const shelf = db.shelf({ boards: { expireAt: 'at', cascade, archive: { dir } } });
    const events = collect(shelf, 'boards');
    expect((await shelf.sweep({ dryRun: true })).policies[0]).toMatchObject({ state: 'held', left: 1, children: 352 });

    expect(await shelf.sweep({ approve: true })).toMatchObject({ ok: true, removed: 1 });
    expect(await db.left()).toEqual([['live'], ['kept'], ['kept']]);
    expect(events).toMatchObject([{ id: 'old', data: { title: 'Old' } }]);
    const children = archived(dir, 'boards').filter(({ parent }) => parent?.eventId === events[0].eventId);
    expect([children.length, await depthOf(shelf)]).toEqual([352, EMPTY]);

    expect(await shelf.restore('boards')).toMatchObject({ ok: false, restored: 0, children: 0, childrenLeft: 352 });
    expect(await shelf.restore('boards', { id: 'old', ttl: '1d' })).toMatchObject({
      ok: true,
      restored: 1,
      children: 352,
    });
    expect([await db.all('cards'), await db.all('notes')]).toEqual(before);
    expect(await shelf.restore('boards', { ttl: '1d' })).toMatchObject({ existing: 1, children: 0, childrenLeft: 0 });
  });

  it('spares the children of a new record that takes the id, and of another that a child moves to', async () => {
    const db = await withBoards(harness);
    await db.put('boards', { other: { at: db.at(-DAY) } });
    await db.put('cards', { moving: { board: 'other' }, gone: { board: 'other' } });
    const race = async () => {
      await db.put('boards', { old: { at: db.at(DAY) } });
      await db.put('cards', { fresh: { board: 'old' }, moving: { board: 'live' } });
    };
    const store = withPoints(db.store, onceAt('before id check', race));
    const shelf = db.shelf({ boards: { expireAt: 'at', cascade } }, { store });
    expect(await shelf.sweep()).toMatchObject({ ok: true, removed: 2 });
    expect(await db.ids('cards')).toEqual(['c0', 'c1', 'fresh', 'kept', 'moving']);
    expect(await depthOf(shelf)).toEqual(EMPTY);
  });
});

it('stops a cascade while the policy is paused, and goes on after', async () => {
  const db = await withBoards(sqlite, 700);
  const store = withPoints(db.store, (name) => (name === 'after move children' ? shelf.pause('boards') : undefined));
  const policies = { boards: { expireAt: 'at', cascade } };
  const shelf = db.shelf(policies, { store });
  await shelf.sweep({ approve: true });
  expect((await db.ids('cards')).length).toBe(401);
  await shelf.resume('boards');
  await db.shelf(policies).sweep();
  expect(await db.left()).toEqual([['live'], ['kept'], ['kept']]);
});

it('does not take a waiting record of the collection that a policy used to name for a parent', async () => {
  const db = await withBoards(sqlite);
  await db.seed('drafts', { live: { at: db.at(-DAY) } });
  const before = db.shelf({ boards: { collection: 'drafts', expireAt: 'at' } });
  before.onExpire('boards', () => Promise.reject(new Error('down')));
  await before.sweep();
  await before.close();
  const shelf = db.shelf({ boards: { expireAt: 'at', cascade } });
  const events = collect(shelf, 'boards');
  await shelf.sweep({ approve: true });
  expect([await db.left(), idsOf(events)]).toEqual([
    [['live'], ['kept'], ['kept']],
    ['live', 'old'],
  ]);
});

describe('restoring children whose ids have been used again', () => {
  async function withCard() {
    const db = await arena(sqlite);
    const clock = manualClock(Date.now());
    await db.seed('boards', { first: { at: db.at(-DAY) } });
    await db.seed('cards', { c: { board: 'first' } }, ['board']);
    await db.seed('notes', { n1: { card: 'c' } }, ['card']);
    const shelf = db.shelf({ boards: { expireAt: 'at', cascade, archive: { dir: tempDir() } } }, { clock });
    await shelf.sweep();
    clock.advance('2h');
    await db.put('cards', { c: { board: 'second' } });
    return { db, shelf };
  }

  it("gives no grandchild to another's record, and counts what it passes over", async () => {
    const { db, shelf } = await withCard();
    const report = await shelf.restore('boards', { ttl: '1d' });
    expect(await db.ids('notes')).toEqual([]);
    expect(report).toMatchObject({ restored: 1, existing: 1, children: 0, childrenLeft: 1 });
  });

  it('takes the last child of an id, with its own children only', async () => {
    const { db, shelf } = await withCard();
    await db.put('boards', { second: { at: db.at(-DAY) } });
    await db.put('notes', { n2: { card: 'c' } });
    await shelf.sweep();
    const report = await shelf.restore('boards', { ttl: '1d' });
    expect([await db.all('cards'), await db.ids('notes')]).toEqual([{ c: { board: 'second' } }, ['n2']]);
    expect(report).toMatchObject({ restored: 2, existing: 1, children: 2, childrenLeft: 1 });
  });
});

describe('SQLite', () => {
  it.each([
    ['BINARY', 'NOCASE', "('ANN', NULL),", ['ANN']],
    ['NOCASE', 'BINARY', '', []],
  ])("compares a declared key by the parent's collation, %s, not the child's", async (own, other, live, left) => {
    const db = await arena(sqlite);
    const dir = tempDir();
    db.client.exec(`
      CREATE TABLE boards (id TEXT COLLATE ${own} PRIMARY KEY, at INTEGER);
      CREATE TABLE cards (board TEXT COLLATE ${other} REFERENCES boards ON DELETE CASCADE);
      INSERT INTO boards VALUES ${live} ('ann', ${db.at(-DAY)});
      INSERT INTO cards VALUES ('ann'), ('ANN');`);
    const links = [{ collection: 'cards', foreignKey: 'board' }];
    await db.shelf({ boards: { expireAt: 'at', cascade: links, archive: { dir } } }).sweep();
    expect(db.client.prepare('SELECT board FROM cards').pluck().all()).toEqual(left);
    expect(archived(dir, 'boards').length).toBe(3 - left.length);
  });

  it.each(['', 'ON DELETE CASCADE', 'ON DELETE RESTRICT', 'ON DELETE SET NULL'])(
    'archives and restores children under a declared foreign key %s',
    async (action) => {
      const db = await arena(sqlite);
      db.client.exec(`
        CREATE TABLE boards (id INTEGER PRIMARY KEY, at INTEGER);
        CREATE TABLE cards (id INTEGER PRIMARY KEY, board INTEGER REFERENCES boards ${action});
        CREATE TABLE notes (card INTEGER REFERENCES cards (id) ${action}, text);
        INSERT INTO boards VALUES (1, ${db.at(-DAY)}), (2, ${db.at(DAY)});
        INSERT INTO cards VALUES (10, 1), (11, 1), (20, 2);
        INSERT INTO notes VALUES (10, 'a'), (10, 'a'), (20, 'b');`);
      const rows = () => ['cards', 'notes'].map((table) => db.client.prepare(`SELECT * FROM ${table}`).raw().all());
      const before = rows();
      const shelf = db.shelf({ boards: { expireAt: 'at', cascade, archive: { dir: tempDir() } } });
      expect(await shelf.sweep()).toMatchObject({ ok: true, removed: 1 });
      expect(rows()).toEqual([[[20, 2]], [[20, 'b']]]);
      expect(await shelf.restore('boards', { ttl: '1d' })).toMatchObject({ ok: true, restored: 1, children: 4 });
      expect(rows()).toEqual(before);
    },
  );

  it('reports a child that a trigger keeps, and holds back only its own parent', async () => {
    const db = await withBoards(sqlite, 700);
    await db.put('boards', { other: { at: db.at(-DAY) } });
    await db.put('cards', { last: { board: 'other' } });
    db.client.exec("CREATE TRIGGER keep BEFORE DELETE ON cards WHEN old.id = 'c2' BEGIN SELECT RAISE(IGNORE); END");
    const shelf = db.shelf({ boards: { expireAt: 'at', cascade } });
    const events = collect(shelf, 'boards');
    const [{ state, error }] = (await shelf.sweep({ approve: true })).policies;
    expect([state, error.message]).toEqual(['failed', expect.stringContaining('child c2 in "cards" stays')]);
    expect([await db.ids('cards'), idsOf(events)]).toEqual([['c2', 'kept'], ['other']]);

    db.client.exec('DROP TRIGGER keep');
    expect(await shelf.sweep()).toMatchObject({ ok: true });
    expect([await db.ids('cards'), idsOf(events)]).toEqual([['kept'], ['old', 'other']]);
  });

  it('pages through an index', async () => {
    const db = await withBoards(sqlite, 700);
    db.client.exec('CREATE INDEX by_board ON cards (board)');
    const shelf = db.shelf({ boards: { expireAt: 'at', cascade } });
    expect((await shelf.sweep({ dryRun: true })).policies[0].children).toBe(702);
    await shelf.sweep({ approve: true });
    expect(await db.left()).toEqual([['live'], ['kept'], ['kept']]);
  });

  it.each([
    [{ collection: 'crads', foreignKey: 'board' }, /no table "crads"/],
    [{ collection: 'cards', foreignKey: 'borad' }, /no such column/],
    [{ collection: 'pins', foreignKey: 'title' }, /refers to "title"/],
  ])('deletes no parent when the link %j is wrong', async (link, message) => {
    const db = await withBoards(sqlite);
    db.client.exec('CREATE UNIQUE INDEX titles ON boards (title); CREATE TABLE pins (title REFERENCES boards (title))');
    const [{ error }] = (await db.shelf({ boards: { expireAt: 'at', cascade: [link] } }).sweep({ approve: true }))
      .policies;
    expect(error.message).toMatch(message);
    expect(await db.ids('boards')).toEqual(['live', 'old']);
  });
});

it('MongoDB: follows an ObjectId and its hex text, and spares a child with an array of parents', async () => {
  const db = await arena(mongodb);
  const [old, live] = [new ObjectId(), new ObjectId()];
  await db.client.collection('boards').insertMany([
    { _id: old, at: db.at(-DAY) },
    { _id: live, at: db.at(DAY) },
  ]);
  await db.put('cards', {
    id: { board: old },
    hex: { board: String(old) },
    shared: { board: [old, live] },
    none: { x: 1 },
  });
  const shelf = db.shelf({ boards: { expireAt: 'at', cascade } });
  const events = collect(shelf, 'boards');
  await shelf.sweep();
  expect(await db.ids('cards')).toEqual(['none', 'shared']);
  expect(events[0].data._id).toStrictEqual(old);
});

it.each(['7', '9007199254740993'])('MongoDB: follows a compound id that holds the Long %s', async (text) => {
  const db = await arena(mongodb);
  const [old, live] = [0, 1].map((more) => ({ n: Long.fromString(text).add(more) }));
  await db.client.collection('boards').insertMany([
    { _id: old, at: db.at(-DAY) },
    { _id: live, at: db.at(DAY) },
  ]);
  await db.put('cards', { gone: { board: old }, kept: { board: live } });
  await db.shelf({ boards: { expireAt: 'at', cascade } }).sweep();
  expect(await db.ids('cards')).toEqual(['kept']);
});

describe('Firestore', () => {
  it('removes and restores subcollections, also below a missing document, and no others', async () => {
    const db = await arena(firestore);
    await db.put('rooms', { a: { at: db.at(-DAY) }, ab: { at: db.at(DAY) } });
    const below = ['rooms/a/messages', 'rooms/a/messages/1/likes', 'rooms/a/messages/none/likes'];
    const others = ['rooms/ab/messages', 'rooms/b/messages'];
    for (const path of [...below, ...others]) await db.put(path, { 1: { n: 1 } });
    const counts = async (paths) => (await Promise.all(paths.map(db.ids))).map((ids) => ids.length);
    const shelf = db.shelf({ rooms: { expireAt: 'at', cascade: 'subcollections', archive: { dir: tempDir() } } });
    expect((await shelf.sweep({ dryRun: true })).policies[0].children).toBe(3);
    expect((await shelf.sweep()).ok).toBe(true);
    expect(await counts([...below, ...others, 'rooms'])).toEqual([0, 0, 0, 1, 1, 1]);
    expect(await shelf.restore('rooms', { into: 'old' })).toMatchObject({ ok: true, restored: 1, children: 3 });
    expect(await counts(below.map((path) => path.replace('rooms', 'old')))).toEqual([1, 1, 1]);
  });

  it('follows references, and in a collection group never a bare id', async () => {
    const db = await arena(firestore);
    await db.put('teams/x/boards', { one: { at: db.at(-DAY) } });
    await db.put('teams/y/boards', { one: { at: db.at(DAY) } });
    const pointing = (team) => ({ board: db.client.doc(`teams/${team}/boards/one`) });
    await db.put('cards', { x: pointing('x'), y: pointing('y'), bare: { board: 'one' } });
    const report = await db.shelf({ boards: { collection: '**/boards', expireAt: 'at', cascade } }).sweep();
    expect([report.removed, await db.ids('cards')]).toEqual([1, ['bare', 'y']]);
  });

  it('takes a bare id in a group of children only below the document that holds the parent', async () => {
    const db = await arena(firestore);
    await db.put('teams/x/boards', { one: { at: db.at(-DAY) } });
    await db.put('teams/xy/boards', { one: { at: db.at(DAY) } });
    await db.put('teams/x/cards', { bare: { board: 'one' } });
    await db.put('teams/xy/cards', { bare: { board: 'one' }, shared: { board: db.client.doc('teams/x/boards/one') } });
    const cards = [{ collection: '**/cards', foreignKey: 'board' }];
    const report = await db.shelf({ boards: { collection: 'teams/x/boards', expireAt: 'at', cascade: cards } }).sweep();
    expect([report.removed, await db.ids('teams/x/cards'), await db.ids('teams/xy/cards')]).toEqual([1, [], ['bare']]);
  });

  it('is billed nothing for looking at an idle outbox', async () => {
    const db = await arena(firestore);
    const view = new QueueView((await db.store.outbox()).queue('codes'));
    view.follow();
    await view.nextChange(30_000);
    const before = db.store.usage();
    const later = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + DAY);
    await view.refresh(1000).finally(() => later.mockRestore());
    view.unfollow();
    expect([before.reads, db.store.usage()]).toEqual([1, before]);
  });

  it('is billed about one read and one delete for each document of a backlog', async () => {
    const db = await arena(firestore);
    await db.put(
      'codes',
      many(400, 'r', () => ({ at: db.at(-DAY) })),
    );
    const shelf = db.shelf({ codes: { expireAt: 'at' } });
    collect(shelf, 'codes');
    const { removed, usage } = await shelf.sweep({ approve: true });
    expect(removed).toBe(400);
    expect(usage.reads).toBeLessThan(460);
    expect(usage.deletes).toBeLessThan(410);
  });
});

describe('the Realtime Database', () => {
  it('follows a key, a number and a shared wildcard', async () => {
    const db = await arena(rtdb);
    await db.create('boards/$team', ['at']);
    await db.create('cards/$team', ['board']);
    await db.put('boards', { x: { 700: { at: db.at(-DAY) } }, y: { 700: { at: db.at(DAY) } } });
    for (const team of ['x', 'y']) {
      await db.put(`cards/${team}`, { text: { board: '700' }, number: { board: 700 }, other: { board: 701 } });
      await db.put(`chats/${team}`, { 700: { m: 'hello' }, 701: { m: 'hello' } });
    }
    const links = [
      { collection: 'cards/$team', foreignKey: 'board' },
      { collection: 'chats/$team', foreignKey: '$key' },
    ];
    const shelf = db.shelf({ boards: { collection: 'boards/$team', expireAt: 'at', cascade: links } });
    expect((await shelf.sweep({ dryRun: true })).policies[0].children).toBe(3);
    await shelf.sweep();
    expect(await Promise.all(['cards/x', 'chats/x', 'cards/y', 'chats/y'].map(db.ids))).toEqual([
      ['other'],
      ['701'],
      ['number', 'other', 'text'],
      ['700', '701'],
    ]);
  });

  it("refuses a wildcard that stands for two keys of the parent's path", async () => {
    const db = await arena(rtdb);
    await db.create('boards/$id/$id', ['at']);
    await db.put('boards/x', { a: { one: { at: db.at(-DAY) } }, b: { one: { at: db.at(DAY) } } });
    await db.put('chats/x/x', { one: { m: 'hello' } });
    const links = [{ collection: 'chats/$id/$id', foreignKey: '$key' }];
    const shelf = db.shelf({ boards: { collection: 'boards/$id/$id', expireAt: 'at', cascade: links } });
    const [{ error }] = (await shelf.sweep()).policies;
    expect([error?.code, await db.ids('chats/x/x')]).toEqual(['CONFIG', ['one']]);
  });

  it('deletes no parent while the children lack an index', async () => {
    const db = await arena(rtdb);
    await db.seed('boards', { old: { at: db.at(-DAY) } });
    const [{ error }] = (await db.shelf({ boards: { expireAt: 'at', cascade } }).sweep({ approve: true })).policies;
    expect([error.code, await db.ids('boards')]).toEqual(['NO_INDEX', ['old']]);
  });
});
